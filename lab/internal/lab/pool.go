package lab

import "time"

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

// CheckHealth has upstream's health check delete each Machine of the pool
// whose Node has been Unknown for timeout.
func (p *Pool) CheckHealth(timeout time.Duration) {
	p.lab.t.Helper()
	p.lab.api.checkHealth(p.Name, timeout)
}
