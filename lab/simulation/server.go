//go:build simulation

package simulation

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	decide "github.com/hostlease/hostlease/agent/simulated"
	reconcile "github.com/hostlease/hostlease/coordinator/simulated"
	"github.com/hostlease/hostlease/lease"
)

var identities = [slots]lease.Server{{UUID: "7a1c3e50-92b4-4d68-8f0a-1b2c3d4e5f60"}, {UUID: "7a1c3e50-92b4-4d68-8f0a-1b2c3d4e5f61"}, {UUID: "7a1c3e50-92b4-4d68-8f0a-1b2c3d4e5f62"}}

// server is a host as it really is, whatever its agent believes.
type server struct {
	*World
	slot                         int
	agent                        agent
	registrar, installer, caller *actor
	hardware
}

type hardware struct {
	// on is the power, and running the system. A server that hangs, or has no system, is only on.
	on, running bool
	bmc         bmcFault
	// key is for the gate.
	key string
	// writing says that an image is going onto the disk. A power cut then leaves it ruined.
	writing, ruined, imaged bool
	boot                    decide.BootID
	// cut says that etcd is out of reach, and unplugged that Kubernetes is too.
	cut, unplugged bool
	// failing is how many of the next steps fail.
	failing int
	disk    disk
	// kubelet is what the host's kubelet was set up for. It registers once for each boot.
	kubelet    *tenancy
	registered bool
	// renewed is the time in its Lease.
	renewed time.Time
	// medium is in the BMC's drive, and byHand in one that no fencer reaches.
	medium, byHand *lease.Ticket
	bootOnce       bool
	booted         *bootedMedium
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
	s.World, s.slot, s.registrar, s.installer = w, slot, w.newActor(s.register), w.newActor(s.finishWriting)
	s.caller = w.newActor(s.callGate)
	s.agent.wire(s)
}

func (s *server) install() {
	s.hardware = hardware{key: s.id("key")}
	s.powerOn()
}

// allowed says that the operator has named it as a fencer.
func (s *server) allowed() bool { return s.fenced() > 0 && (!s.stranger || s.slot < len(s.servers)-1) }

func (s *server) halt() {
	s.running, s.registered, s.booted = false, false, nil
	s.agent.kill()
}

func (s *server) powerOff() {
	s.on, s.ruined, s.writing = false, s.ruined || s.writing, false
	s.halt()
}

func (s *server) powerOn() {
	if !s.on {
		if s.on = true; !s.bootsMedium() {
			s.startSystem()
		}
	}
}

func (s *server) startSystem() {
	if !s.ruined {
		s.running, s.boot = true, decide.BootID(s.id("boot"))
		s.agent.start()
		s.registrar.wake()
		s.core.wake()
	}
}

// run starts a step on the first call, and ends it on the second.
func (s *server) run(job decide.Job) (_ decide.Result, ended bool) {
	if s.disk.started != job {
		s.disk.started, s.disk.startedBoot = job, s.boot
		s.note(hostNames[s.slot], "starts", string(job.Phase), string(job.Binding), string(job.Request))
		s.history.stepStarted(s.slot, job)
		return decide.Result{}, false
	}
	bootstraps := job.Phase == decide.Bootstrap || job.Phase == decide.FirstBoot
	switch {
	case s.failing > 0, bootstraps && s.disk.startedBoot != s.boot, job.Phase == decide.Reinstall && (job.BootID != s.boot || s.kubelet != nil):
		s.failing = max(0, s.failing-1)
		s.note(hostNames[s.slot], "fails in", string(job.Phase))
		s.history.stepFailed(job)
		return decide.Result{Failure: "the step failed", Stopped: s.kubelet == nil}, true
	case job.Phase == decide.Download:
		s.history.staged(job)
		return decide.Result{RebootFrom: s.boot}, true
	case job.Phase == decide.Reinstall:
		s.startWriting(job)
		return decide.Result{}, false
	case bootstraps:
		s.kubelet = s.history.tenancy(string(job.Binding))
		s.registrar.wake()
	case job.Phase == decide.Removal:
		s.kubelet, s.registered = nil, false
		s.history.cleaned(s.slot, job)
	}
	s.note(hostNames[s.slot], "finishes", string(job.Phase))
	return decide.Result{}, true
}

// startWriting leaves the host silent, and half of them beyond their lease.
func (s *server) startWriting(job decide.Job) {
	s.note(hostNames[s.slot], "writes the image")
	s.history.overwritten(s.slot, job)
	s.writing, s.imaged, s.disk.journal = true, true, decide.OnResult(s.disk.journal, decide.Result{})
	s.halt()
	if s.installer.wake(); s.oneIn(2) {
		s.asleep |= s.installer.bit
	}
}

func (s *server) finishWriting() {
	if s.writing && s.booted == nil {
		s.writing = false
		s.startSystem()
	}
}

func (s *server) reachable() bool { return s.running && !s.unplugged }

// register takes over a Node of the host's name, as a kubelet does. The model then forgets one in another cluster.
func (s *server) register() {
	if !s.reachable() || s.kubelet == nil || s.registered {
		return
	}
	s.registered, s.renewed = true, s.now
	if n := s.kube.nodes.now[s.slot].in(s.kubelet.life.namespace); n != nil {
		s.history.nodeTakenOver(n, s.kubelet)
		return
	}
	n := &node{Node: reconcile.Node{Name: hostNames[s.slot], UID: types.UID(s.id("uid")), Ready: true, ReadySince: s.now}, of: s.kubelet}
	if !s.bareNodes && n.of.adopted {
		n.ProviderID = "metal://" + n.Name
	} else if !s.bareNodes {
		n.ProviderID = reconcile.ProviderID(n.Name, n.of.id, nil)
	}
	s.note(n.Name, "registers a Node for", n.of.id)
	s.putNode(s.slot, n)
}

// heartbeat is the kubelet's, and Kubernetes' look at it.
func (s *server) heartbeat() {
	alive, n := s.reachable() && s.kubelet != nil, s.kube.nodes.now[s.slot]
	if alive {
		s.renewed = s.now
	}
	if alive = alive && n.in(s.kubelet.life.namespace) != nil; n != nil && n.Ready != alive {
		s.editNode(s.slot, func(n *node) { n.Ready, n.ReadySince = alive, s.now })
	}
	if n != nil && !alive && n.OutOfService != reconcile.Untainted {
		n.of.evacuated = true
	}
}

// joinByHand gives a server a kubelet that Hostlease did not start.
func (s *server) joinByHand() {
	t := &tenancy{id: s.id("adoption"), host: s.slot, life: &life{namespace: namespace}, reserved: s.history.moment(), adopted: true, unrecorded: true, bootstrapped: true}
	s.history.tenancies, s.history.hosts[s.slot].holds, s.kubelet = append(s.history.tenancies, t), t, t
	s.register()
}
