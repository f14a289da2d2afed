package binding

import (
	"cmp"
	"strings"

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
