// Package fleet is what one seed runs on: a lab with a few hosts, each with
// the handles that traffic and faults need.
package fleet

import (
	"fmt"
	"sync"
	"time"

	"github.com/hostlease/hostlease/lab/chaos/history"
	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

// The times are short, so that a fault of a few seconds outlasts them.
const (
	LeaseTTL  = 2 * time.Second
	LostClock = 2 * time.Second
	HookLimit = 3 * time.Second
)

// Shape is what a fleet is made of.
type Shape struct {
	API   cluster.MachineAPI
	Hosts int
	// Embedded gives it one coordinator with the embedded etcd, and not two before an etcd of their own.
	Embedded bool
	// Teams has it serve two more namespaces. It then needs a cluster of its own.
	Teams bool
}

// ShapeOf returns a seed's Shape. Any eight seeds in a row have them all.
func ShapeOf(seed uint64) Shape {
	if seed%4 == 1 {
		return Shape{API: cluster.ClusterAPI, Hosts: len(teamRoles), Teams: true}
	}
	return Shape{API: []cluster.MachineAPI{cluster.OpenShift, cluster.ClusterAPI}[seed%2], Hosts: 4, Embedded: seed/2%4 == 3}
}

// Fleet is a lab under chaos.
type Fleet struct {
	*lab.Lab
	Shape
	T       lab.T
	Servers []*Server
	// Tenants begin with the fleet's own namespace.
	Tenants []*Tenant
	// Rival runs only while a fault wants two leaders. It is nil with the embedded etcd.
	Rival *lab.Coordinator

	trap   trap
	grants []history.Grant
	ca     []byte // the certificate that it started with

	mu         sync.Mutex
	notes      []history.Note
	overlooked map[string]int
	down       map[*lab.Daemon]bool
}

// Start brings a fleet up, with pools that ask for every host.
func Start(t lab.T, c *cluster.Cluster, namespace string, shape Shape) *Fleet {
	t.Helper()
	options := []lab.Option{lab.Under(shape.API), lab.LeaseTTL(LeaseTTL), lab.LostHostTimeout(LostClock), lab.HiddenGate}
	if !shape.Embedded {
		options = append(options, lab.ProxyEtcd)
	}
	if shape.Teams {
		options = append(options, lab.ServeTeams)
	}
	f := &Fleet{Lab: lab.New(t, c, namespace, options...), Shape: shape, T: t, overlooked: map[string]int{}, down: map[*lab.Daemon]bool{}}
	if !shape.Embedded {
		f.Rival = f.AddCoordinator()
		f.Rival.Kill()
	}
	for i := range shape.Hosts {
		role := fencer
		if shape.Teams {
			role = teamRoles[i]
		}
		// Nodes have no namespace, so their names must differ between fleets.
		f.Servers = append(f.Servers, f.addServer(fmt.Sprintf("h%d-%s", i, namespace), role))
	}
	for _, s := range f.Servers {
		if s.Role == fencer {
			s.Fence(f.Lab.Hosts()...)
		}
		f.Must(s.Enrol())
		s.Agent.Start()
	}
	f.ca = f.storedCA()
	if f.Tenants = []*Tenant{{Lab: f.Lab, Most: shape.Hosts}}; shape.Teams {
		f.addTeams()
	}
	for _, t := range f.Tenants {
		t.Pool = t.CreatePool(t.prefix+"pool", int32(t.Most))
	}
	return f
}

// KeepDown kills a program, and keeps Revive from it until back.
func (f *Fleet) KeepDown(d *lab.Daemon) (back func()) {
	f.down[d] = true
	d.Kill()
	return func() { delete(f.down, d) }
}

// Revive starts the programs that have ended, as systemd and a Deployment
// would. Only the goroutine that calls KeepDown may call it.
func (f *Fleet) Revive() {
	revive := func(d *lab.Daemon) {
		if !d.Running() && !f.down[d] {
			d.Start()
		}
	}
	revive(&f.Coordinator.Daemon)
	for _, s := range f.Servers {
		s.power.Lock()
		if !s.off {
			revive(&s.Agent)
		}
		s.power.Unlock()
	}
}

// WipeEtcd loses all of etcd's data.
func (f *Fleet) WipeEtcd() {
	if f.Embedded {
		f.Coordinator.LoseData()
	} else {
		f.Etcd.Wipe()
	}
}
