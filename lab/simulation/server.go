//go:build simulation

package simulation

import (
	"k8s.io/apimachinery/pkg/types"

	decide "github.com/hostlease/hostlease/agent/simulated"
	binding "github.com/hostlease/hostlease/coordinator/simulated"
)

// server is a host as it really is, whatever its agent believes.
type server struct {
	*World
	slot      int
	agent     agent
	registrar *actor
	hardware
}

type hardware struct {
	on   bool
	boot decide.BootID
	// cut says that etcd is out of reach, and unplugged that Kubernetes is too.
	cut, unplugged bool
	// failing is how many of the next steps fail.
	failing int
	disk    disk
	// kubelet is what the host's kubelet was set up for. It registers once for each boot.
	kubelet    *tenancy
	registered bool
}

// disk is the agent's state folder.
type disk struct {
	journal       decide.State
	damaged, full bool
	// started is the supervisor's note of a step, which outlives the agent.
	started     decide.Job
	startedBoot decide.BootID
}

func (s *server) wire(w *World, slot int) {
	s.World, s.slot, s.registrar = w, slot, w.newActor(s.register)
	s.agent.wire(s)
}

func (s *server) install() {
	s.hardware = hardware{}
	s.powerOn()
}

func (s *server) powerOff() {
	s.on, s.registered = false, false
	s.agent.kill()
}

func (s *server) powerOn() {
	s.on, s.boot = true, decide.BootID(s.id("boot"))
	s.agent.start()
	s.registrar.wake()
}

// run starts a step on the first call, and ends it on the second.
func (s *server) run(job decide.Job) (_ decide.Result, ended bool) {
	if s.disk.started != job {
		s.disk.started, s.disk.startedBoot = job, s.boot
		s.note(hostNames[s.slot], "starts", string(job.Phase), string(job.Binding), string(job.Request))
		s.history.stepStarted(s.slot, job)
		return decide.Result{}, false
	}
	switch {
	case s.failing > 0 || job.Phase == decide.Bootstrap && s.disk.startedBoot != s.boot:
		s.failing = max(0, s.failing-1)
		s.note(hostNames[s.slot], "fails in", string(job.Phase))
		s.history.stepFailed(job)
		return decide.Result{Failure: "the step failed", Stopped: s.kubelet == nil}, true
	case job.Phase == decide.Bootstrap:
		s.kubelet = s.history.tenancy(string(job.Binding))
		s.registrar.wake()
	case job.Phase == decide.Removal:
		s.kubelet, s.registered = nil, false
		s.history.cleaned(s.slot)
	}
	s.note(hostNames[s.slot], "finishes", string(job.Phase))
	return decide.Result{}, true
}

func (s *server) reachable() bool { return s.on && !s.unplugged }

// register takes over a Node of the host's name, as a kubelet does.
func (s *server) register() {
	if !s.reachable() || s.kubelet == nil || s.registered {
		return
	}
	s.registered = true
	if n := s.kube.nodes.now[s.slot]; n != nil {
		s.history.nodeTakenOver(n, s.kubelet)
		return
	}
	n := &node{Node: binding.Node{Name: hostNames[s.slot], UID: types.UID(s.id("uid")), Ready: true}, of: s.kubelet}
	if !s.bareNodes {
		n.ProviderID = binding.ProviderID(n.Name, n.of.id)
	}
	s.note(n.Name, "registers a Node for", n.of.id)
	s.putNode(s.slot, n)
}

// heartbeat is the node lifecycle controller's look at the kubelet.
func (s *server) heartbeat() {
	alive := s.reachable() && s.kubelet != nil
	if n := s.kube.nodes.now[s.slot]; n != nil && n.Ready != alive {
		changed := *n
		changed.Ready = alive
		s.putNode(s.slot, &changed)
	}
}
