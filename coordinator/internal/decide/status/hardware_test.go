package status

import (
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lease"
)

func TestHardwareLabels(t *testing.T) {
	h100 := lease.Accelerator{Model: "GH100 [H100 SXM5 80GB]"}
	for name, tc := range map[string]struct {
		in   lease.Inventory
		want map[string]string
	}{
		"nothing is known": {lease.Inventory{}, map[string]string{}},
		"no GPU":           {lease.Inventory{CPUs: 4}, map[string]string{v1alpha1.CPUsLabel: "4", v1alpha1.GPUsLabel: "0"}},
		"a GPU server": {
			lease.Inventory{
				Architecture: "amd64", CPUs: 128, MemoryBytes: 251 << 30, Manufacturer: "Dell Inc.", Model: "PowerEdge XE9680",
				Accelerators: []lease.Accelerator{{Model: "10de:1fb2"}, h100, h100},
			},
			map[string]string{
				v1alpha1.ArchLabel: "amd64", v1alpha1.CPUsLabel: "128", v1alpha1.MemoryGiBLabel: "256", v1alpha1.ManufacturerLabel: "Dell-Inc",
				v1alpha1.ModelLabel: "PowerEdge-XE9680", v1alpha1.GPUsLabel: "3", v1alpha1.GPUModelLabel: "GH100-H100-SXM5-80GB",
			},
		},
	} {
		if diff := cmp.Diff(tc.want, HardwareLabels(tc.in)); diff != "" {
			t.Errorf("%s (-want +got)\n%s", name, diff)
		}
	}
}

func TestMemoryIsAsSold(t *testing.T) {
	for usable, want := range map[float64]int64{
		0.4: 1, 1.9: 2, 2.8: 3, 5.8: 6, 7.5: 8, 15.3: 16, 23.4: 24, 30.6: 32, 46.8: 48, 62.3: 64, 93.9: 96, 125.4: 128, 188: 192,
		235.8: 240, 251: 256, 256: 256, 267: 272, 377: 384, 472: 480, 503: 512, 755: 768, 1007: 1024, 1133: 1152, 1511: 1536, 2015: 2048,
	} {
		if got := installedGiB(int64(usable * (1 << 30))); got != want {
			t.Errorf("%v GiB usable: got %d, want %d", usable, got, want)
		}
	}
}

func FuzzHardwareLabels(f *testing.F) {
	f.Add("..é/\n,a=b_", int32(-1), int64(-1))
	f.Add(strings.Repeat("ab ", 100), int32(math.MaxInt32), int64(math.MaxInt64))
	f.Add("---", int32(0), int64(1))
	f.Fuzz(func(t *testing.T, text string, cpus int32, memory int64) {
		in := lease.Inventory{Architecture: text, Manufacturer: text, Model: text, CPUs: cpus, MemoryBytes: memory, Accelerators: []lease.Accelerator{{Model: text}}}
		for key, value := range HardwareLabels(in) {
			if faults := validation.IsValidLabelValue(value); len(faults) > 0 || value == "" || !strings.HasPrefix(key, v1alpha1.HardwareLabelPrefix) {
				t.Errorf("%s=%q: %v", key, value, faults)
			}
		}
	})
}
