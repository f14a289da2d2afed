package binding

import (
	"cmp"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lease"
)

// Pool is a group of Machines that take each other's place. Its zero value is none.
type Pool struct {
	Namespace, Cluster string
	Kind               PoolKind
	Name               string
}

// PoolKind is what makes the Machines a pool.
type PoolKind string

// The kinds, as they are stored. A control plane has no name.
const (
	ControlPlanePool      PoolKind = "the control plane"
	MachineDeploymentPool PoolKind = "MachineDeployment "
	MachineSetPool        PoolKind = "MachineSet "
	SingleMachinePool     PoolKind = "Machine "
)

const ofCluster, inNamespace = " of Cluster ", " in namespace "

// Stored is the pool as a Host in that namespace and its agent's journal have it.
func (p Pool) Stored(hostNamespace string) lease.Pool {
	text := string(p.Kind) + p.Name
	if p.Cluster != "" {
		text += ofCluster + p.Cluster
	}
	if p.Namespace != hostNamespace && p != (Pool{}) {
		text += inNamespace + p.Namespace
	}
	return lease.Pool(text)
}

// PoolOf undoes Stored. Text that Stored does not make is a pool that no Machine is in.
func PoolOf(stored lease.Pool, hostNamespace string) (p Pool) {
	if stored == "" {
		return Pool{}
	}
	text, namespace, _ := strings.Cut(string(stored), inNamespace)
	text, p.Cluster, _ = strings.Cut(text, ofCluster)
	p.Namespace = cmp.Or(namespace, hostNamespace)
	for _, p.Kind = range [...]PoolKind{ControlPlanePool, MachineDeploymentPool, MachineSetPool, SingleMachinePool} {
		if p.Name = strings.TrimPrefix(text, string(p.Kind)); p.Stored(hostNamespace) == stored {
			return p
		}
	}
	return Pool{Namespace: hostNamespace, Name: string(stored)}
}

// releasedAnnotation, on a Host that has kept a pool's data or served a team, has its UID and the
// binding that it was last cleaned of. With the UID, a copy from an old backup holds nothing up.
const releasedAnnotation = "hostlease.io/released"

// NoteRelease records on h what the agent's report says was last cleaned. That report
// must answer the Host's own binding or request.
func (f *HostFacts) NoteRelease(h *v1alpha1.Host) {
	r := f.Agent.Report
	if r == nil {
		return
	}
	if team := r.LastTenant != nil && r.LastTenant.Namespace != ""; team || r.KeptFor != "" || metav1.HasAnnotation(h.ObjectMeta, releasedAnnotation) {
		metav1.SetMetaDataAnnotation(&h.ObjectMeta, releasedAnnotation, string(h.UID)+"/"+releaseOf(r))
	}
}

// ReportPredatesRelease finds a claim from an old snapshot of etcd. It may not tell of
// the kept data or the last tenant, and the Machine of another pool or namespace that it won would fail.
func (f *HostFacts) ReportPredatesRelease() bool {
	uid, released, noted := strings.Cut(f.Host.Annotations[releasedAnnotation], "/")
	return noted && uid == string(f.Host.UID) && released != releaseOf(f.Agent.Report)
}

// releaseOf tells two cleanings of one binding apart, if only one of them left data.
func releaseOf(r *lease.Report) string { return fmt.Sprintf("%s/%t", r.Deprovisioned, r.KeptFor != "") }
