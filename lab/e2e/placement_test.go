package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

func withGPU(l *lab.Lab) lab.HostOption {
	return func(h *lab.Host) {
		device := filepath.Join(h.Root, "sys/bus/pci/devices/0000:3b:00.0")
		l.Must(os.MkdirAll(device, 0o755))
		for name, value := range map[string]string{"class": "0x030200", "vendor": "0x10de", "device": "0x2330"} {
			l.Must(os.WriteFile(filepath.Join(device, name), []byte(value+"\n"), 0o644))
		}
	}
}

func TestHostsAreChosenByHardware(t *testing.T) {
	l := lab.Start(t, lab.Under(cluster.ClusterAPI), steadyLeases)
	// It has the oldest claim, so it would win among equals.
	gpu, plain := l.AddHost("gpu", withGPU(l)), l.AddHost("plain")
	for h, gpus := range map[*lab.Host]string{gpu: "1", plain: "0"} {
		l.Wait("the hardware labels of "+h.Name, func() bool {
			has := h.Object().Labels
			return has[v1alpha1.GPUsLabel] == gpus && has[v1alpha1.ArchLabel] == runtime.GOARCH && has[v1alpha1.CPUsLabel] != "" && has[v1alpha1.MemoryGiBLabel] != ""
		})
	}
	waitTold(l, l.CreateMachine("huge", lab.AtLeast(v1alpha1.Minimum{Memory: new(resource.MustParse("1Pi"))})), "2 BelowMinimum")
	l.WaitProvisioned(l.CreateMachine("small"), plain)
	waitTold(l, l.CreateMachine("by-label", lab.Selecting(map[string]string{v1alpha1.GPUsLabel: "0"})), "1 Bound, 1 SelectorMismatch")
	l.WaitProvisioned(l.CreateMachine("trainer", lab.AtLeast(v1alpha1.Minimum{GPUs: 1})), gpu)
}

func TestAPoolSpreads(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		label   string
		options []lab.MachineOption
	}{
		"by spreadBy":           {"rack", []lab.MachineOption{lab.SpreadBy("rack")}},
		"by its failure domain": {lab.ZoneLabel, nil},
	} {
		t.Run(name, func(t *testing.T) {
			const region = "topology.kubernetes.io/region"
			l := lab.Start(t, lab.Under(cluster.ClusterAPI), steadyLeases)
			// The first rack's claims are the oldest.
			for i, rack := range []string{"r1", "r1", "r2", "r3"} {
				l.AddHost(string(rune('a'+i)), lab.Labels(map[string]string{tc.label: rack, region: "north", "owner": "finance"}))
			}
			racks := sets.New[string]()
			for _, m := range l.WaitSize(l.CreatePool("workers", 3, tc.options...), 3) {
				h := l.WaitRunning(m)
				rack := h.Object().Labels[tc.label]
				l.Wait("the topology labels of Node "+h.Name, func() bool {
					has := h.Node().Labels
					return has[tc.label] == rack && has[region] == "north" && has["owner"] == ""
				})
				racks.Insert(rack)
			}
			if len(racks) != 3 {
				t.Errorf("three Machines are in %v", sets.List(racks))
			}
		})
	}
}
