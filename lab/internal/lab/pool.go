package lab

import (
	"slices"
	"time"

	infrav1 "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
)

// Pool is an OpenShift MachineSet, or a Cluster API MachineDeployment.
type Pool struct {
	Name string
	lab  *Lab
}

// CreatePool creates a Pool. Under Cluster API, its templates have its name.
func (l *Lab) CreatePool(name string, replicas int32, options ...MachineOption) *Pool {
	l.t.Helper()
	l.api.createPool(name, replicas, l.newTemplate(options))
	return &Pool{Name: name, lab: l}
}

// Scale sets the number of replicas and does not wait.
func (p *Pool) Scale(replicas int32) {
	p.lab.t.Helper()
	p.lab.api.scale(p.Name, replicas)
}

// Machines lists the pool's Machines, those being deleted included.
func (p *Pool) Machines() []*Machine {
	p.lab.t.Helper()
	return p.lab.machines(p.lab.api.members(p.Name))
}

// CheckHealth has upstream's health check act on each Machine of the pool whose
// Node has been Unknown for timeout.
func (p *Pool) CheckHealth(timeout time.Duration, remedy Remedy) {
	p.lab.t.Helper()
	if remedy == ByTemplate {
		p.lab.Create(&infrav1.HostleaseRemediationTemplate{ObjectMeta: p.lab.Meta(p.Name)})
	}
	p.lab.api.checkHealth(p.Name, timeout, remedy)
}

// Roll replaces the pool's Machines one at a time, each deleted before its
// successor runs, and waits until all the new ones run.
func (p *Pool) Roll() {
	l := p.lab
	l.t.Helper()
	old := p.Machines()
	l.api.roll(p.Name, old)
	for left := len(old) - 1; left >= 0; left-- {
		l.Wait("the next old Machine to go", func() bool {
			return len(slices.DeleteFunc(slices.Clone(old), func(m *Machine) bool { return !m.State().Exists })) <= left
		})
	}
	p.waitRunning(len(old))
}

func (p *Pool) waitRunning(n int) {
	p.lab.t.Helper()
	for _, m := range p.lab.WaitSize(p, n) {
		p.lab.WaitRunning(m)
	}
}
