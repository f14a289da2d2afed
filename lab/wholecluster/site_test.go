//go:build cluster

package wholecluster

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/tools"
)

// site is a management cluster and the servers of the Cluster prod.
type site struct {
	*lab.Lab
	t       *testing.T
	dist    string
	servers []*lab.Server
	free    *lab.Server // has no Machine, once there is one
	writer  *writer
}

func placed(role, rack string) lab.HostOption {
	return lab.Labels(map[string]string{"role": role, "rack": rack})
}

// newSite has a control-plane server in each of three racks. The fourth rack has only a worker, which is the fencer.
func newSite(t *testing.T) *site {
	l := lab.StartManagement(t)
	s := &site{Lab: l, t: t, dist: filepath.Join(l.Dir, "dist")}
	l.Must(tools.Package(t.Context(), s.dist))
	l.ConfigureClusterctl(s.dist)
	l.Shell("clusterctl init --infrastructure hostlease")

	var controlPlane []*lab.Host
	for _, rack := range []string{"a", "b", "c"} {
		h := l.NewHost(rack+"1", lab.NoHooks, lab.InServerChassis, placed("control-plane", rack))
		s.boot(h)
		controlPlane = append(controlPlane, h)
	}
	worker := l.NewHost("w1", lab.NoHooks, placed("worker", "0"))
	s.servers = append(s.servers, worker.BootFencer(controlPlane, l.InstallingKubernetes))
	lab.Edit(l, worker.Name, func(h *v1alpha1.Host) { h.Spec.Fencer = true })
	return s
}

func (s *site) boot(h *lab.Host) { s.servers = append(s.servers, h.Boot(s.InstallingKubernetes)) }

func (s *site) guide(heading string, count int) []string {
	return s.Commands("how-to/whole-cluster.md", heading, count)
}

func (s *site) kubeconfig() string { return filepath.Join(s.Dir, "prod.conf") }

// machines reads the watch's copy, which also answers while the virtual IP moves.
func (s *site) machines() []clusterv1.Machine {
	var list clusterv1.MachineList
	s.Must(s.Cluster.Cache.List(s.t.Context(), &list, client.InNamespace(s.Namespace)))
	slices.SortFunc(list.Items, func(a, b clusterv1.Machine) int { return strings.Compare(a.Name, b.Name) })
	return list.Items
}

// waitCluster waits until the control plane and the workers are all there, and their kubelets have the version.
func (s *site) waitCluster(version tools.KubernetesRelease, workers int) {
	s.t.Helper()
	s.Wait(fmt.Sprintf("3 control-plane Machines and %d workers at %s", workers, version), func() bool {
		machines := s.machines()
		for _, m := range machines {
			if c := meta.FindStatusCondition(m.Status.Conditions, clusterv1.MachineInfrastructureReadyCondition); c != nil && slices.Contains(lab.FinalReasons, v1alpha1.Reason(c.Reason)) {
				s.t.Fatalf("Machine %s has failed: %s", m.Name, c.Message)
			}
		}
		return len(machines) == 3+workers && !slices.ContainsFunc(machines, func(m clusterv1.Machine) bool {
			return m.DeletionTimestamp != nil || !meta.IsStatusConditionTrue(m.Status.Conditions, clusterv1.MachineAvailableCondition) ||
				m.Status.NodeInfo == nil || m.Status.NodeInfo.KubeletVersion != string(version)
		})
	})
}
