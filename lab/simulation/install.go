//go:build simulation

package simulation

import (
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	decide "github.com/hostlease/hostlease/agent/simulated"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	reconcile "github.com/hostlease/hostlease/coordinator/simulated"
	"github.com/hostlease/hostlease/lease"
)

// 'host install': the operator's order, the fencer's medium, and the server that boots it.

var errNoBMC = errors.New("the BMC does not answer")

func serialOf(slot int) string { return "serial-" + hostNames[slot] }

// identity has a serial number only where it is needed, since that hides a wrong use of the UUID.
func (s *server) identity() lease.Server {
	id := identities[s.slot]
	if s.installs {
		id.Serial = serialOf(s.slot)
	}
	return id
}

// ticketOf has the Host's UID for a secret.
func ticketOf(h *v1alpha1.Host) lease.Ticket {
	i := h.Spec.Installation
	return lease.Ticket{Host: h.Name, Installation: lease.RequestID(i.ID), Serial: i.Serial, Expires: reconcile.TicketExpiry(i), Secret: []byte(i.HostUID)}
}

func (gateIO) Ticket(h *v1alpha1.Host) lease.Ticket { return ticketOf(h) }

// installHost goes on to some step, so that the next fault hits that.
func installHost(w *World) {
	slot := w.pick(w.hosts - 1)
	h, manual := w.kube.hosts.now[slot], w.oneIn(6)
	if h == nil || h.Spec.Request != nil {
		return
	}
	for i, m := range w.kube.machines.now {
		if m != nil && m.Host == h.Name && !w.oneIn(4) {
			w.servers[slot].halt()
			w.deleteMachine(i)
			for range 3 {
				w.tick()
				w.work(256)
			}
		}
	}
	steps := [...]v1alpha1.InstallStepName{v1alpha1.InstallOrdered, v1alpha1.InstallBuilding, v1alpha1.InstallDownloading, v1alpha1.InstallDownloaded, v1alpha1.InstallWriting}
	w.orderInstall(slot, manual, steps[w.pick(len(steps))])
	if h := w.kube.hosts.now[slot]; h != nil && h.Spec.Installation.Running() && w.oneIn(8) {
		w.note(operator, "takes the request back")
		w.editHost(slot, func(h *v1alpha1.Host) { h.Spec.Request = nil })
	}
}

func (w *World) orderInstall(slot int, manual bool, goal v1alpha1.InstallStepName) {
	h := w.kube.hosts.now[slot]
	if h == nil || h.Spec.Request != nil {
		return
	}
	r := &v1alpha1.Request{ID: w.id("request"), Action: v1alpha1.ActionInstall, RequestedAt: metav1.NewTime(w.now), Install: &v1alpha1.InstallTerms{HostUID: h.UID, Manual: manual}}
	if b := h.Spec.Binding; b != nil {
		r.BindingID = b.ID
	}
	w.note(operator, "asks to install", h.Name, "as", r.ID)
	w.history.installs[r.ID] = &installOrder{host: slot}
	w.editHost(slot, func(h *v1alpha1.Host) {
		h.Spec.Request, h.Spec.Serial, h.Spec.SystemDisk = r, serialOf(slot), &v1alpha1.DiskHint{DeviceName: "/dev/sda"}
	})
	w.workUntil(func() bool {
		h := w.kube.hosts.now[slot]
		if h == nil || h.Spec.Installation == nil || h.Spec.Installation.RequestID != r.ID {
			return false
		}
		if i, pending := h.Spec.Installation, h.Spec.Request; pending != nil && pending.ID == r.ID && pending.Install.InstallationID == "" {
			confirmed := r.DeepCopy()
			confirmed.Install.InstallationID = i.ID
			w.note(operator, "confirms", i.ID)
			w.editHost(slot, func(h *v1alpha1.Host) { h.Spec.Request = confirmed })
		}
		if s := w.servers[slot]; manual { // that medium stays in for good
			manual, s.byHand = false, new(ticketOf(h))
			s.powerOff()
			s.bootOnce = true
			s.powerOn()
		}
		return h.Spec.Installation.Reached(goal)
	})
}

// mediumJob is a fencer's running install or eject.
type mediumJob struct {
	order  lease.Order
	tenure int
	booted bool
}

// attend takes the job further, and answers it if it has ended.
func (l *link) attend(heard *lease.Target) {
	var failure error
	if o, installs := l.job.order.(lease.InstallOrder); installs {
		if !l.job.booted {
			failure, l.job.booted = l.bootMedium(o, heard), true
		}
		switch _, ejected := l.fencer.Interruption(l.host).(lease.EjectOrder); {
		case failure != nil, ejected:
		case l.fencer.Interruption(l.host) != nil || l.now.After(o.Ticket.Expires):
			failure = errors.New("it has expired, or a power order has ended it")
		default:
			heard.Step = lease.InstallBooting
			return
		}
	}
	var stayed error
	switch id, s := lease.RequestOf(l.job.order), l.target; {
	case s.medium == nil:
	case s.bmc != sound || l.unplugged:
		stayed, l.fencerResting = errNoBMC, true
	case s.medium.Installation == id || failure == nil && l.mayCommand(l.job.tenure):
		l.note(l.name, "ejects the medium of", hostNames[s.slot])
		s.medium, s.bootOnce = nil, false
	case failure == nil:
		stayed, l.fencerResting = errEtcd, true
	}
	heard.Attempt = decide.MediaResult(lease.RequestOf(l.job.order), failure, stayed)
}

func (l *link) mayCommand(tenure int) bool {
	return !l.offline() && l.owner() && tenure == l.sessionsEnded
}

// bootMedium may be held between each guard and its command.
func (l *link) bootMedium(o lease.InstallOrder, heard *lease.Target) error {
	s := l.target
	if heard.Server.Serial != o.Ticket.Serial {
		return errNoBMC
	}
	heard.Power = ""
	for _, command := range []func(){
		func() { s.medium = &o.Ticket },
		func() { l.history.powerCut(s.slot, o.Request); s.powerOff() },
		func() { s.bootOnce = true; s.powerOn() },
	} {
		if !l.thread.yield() || !l.mayCommand(l.job.tenure) || !l.thread.yield() || s.bmc != sound {
			return errNoBMC
		}
		l.note(l.name, "goes on with the install of", hostNames[s.slot], "for", string(o.Request))
		command()
	}
	return nil
}

// bootedMedium is a server that runs from memory.
type bootedMedium struct {
	ticket lease.Ticket
	caller reconcile.Caller
}

// bootsMedium also picks one that was merely left in, as some firmware does.
func (s *server) bootsMedium() bool {
	ticket, once := s.medium, s.bootOnce
	if s.bootOnce = false; ticket == nil {
		ticket = s.byHand
	}
	if ticket == nil || !once && !s.oneIn(4) {
		return false
	}
	s.note(hostNames[s.slot], "boots the medium of", string(ticket.Installation))
	id, key := s.identity(), s.id("key")
	s.booted = &bootedMedium{*ticket, reconcile.Caller{Fingerprint: key, Enrolment: key, InstallRequest: lease.InstallRequest{
		Step: lease.InstallDownloading, Journal: lease.JournalID(s.id("j")), Server: lease.Introduction{UUID: id.UUID, Serial: id.Serial},
	}}}
	s.caller.wake()
	return true
}

// callGate is one call of a booted medium, with the door's real decision.
func (s *server) callGate() {
	b := s.booted
	if b == nil || s.unplugged {
		return
	}
	if b.caller.Step == lease.InstallRebooting {
		s.writing, s.ruined = false, false
	} else if s.oneIn(24) {
		b.caller.Problem = "the image is bad"
	}
	var answer error = lease.Refusal("no such ticket")
	h := s.kube.hosts.now[s.slot]
	if h != nil && h.Spec.Installation != nil && h.Spec.Installation.ID == string(b.ticket.Installation) && string(h.UID) == string(b.ticket.Secret) {
		before := h.Spec.Installation
		var after *v1alpha1.Installation
		if after, answer = reconcile.TakeCall(h, b.caller, s.now); after.State != before.State || !slices.Equal(after.Steps, before.Steps) {
			s.editHost(s.slot, func(h *v1alpha1.Host) { h.Spec.Installation = after })
		}
	}
	s.note(hostNames[s.slot], "calls the gate at", string(b.caller.Step), b.caller.Problem)
	switch {
	case errors.Is(answer, reconcile.ErrNoLeaveYet): // each write of the Host wakes it
		return
	case s.oneIn(8): // the answer is lost
	case answer != nil, b.caller.Problem != "", b.caller.Step == lease.InstallRebooting:
		s.booted = nil
		s.startSystem()
	case b.caller.Step == lease.InstallDownloading:
		b.caller.Step = lease.InstallWriting
	default:
		s.writeSystem(h.Spec.Installation, b.caller)
		if b.caller.Step = lease.InstallRebooting; s.oneIn(2) {
			s.asleep |= s.caller.bit
		}
	}
	s.caller.wake()
}

func (s *server) writeSystem(i *v1alpha1.Installation, c reconcile.Caller) {
	s.note(hostNames[s.slot], "writes its system disk")
	s.history.systemWritten(s.slot, i)
	s.revoke(s.slot, s.key)
	s.disk = disk{journal: decide.State{ID: c.Journal, KeptFor: lease.Pool(i.Keeps.KeptFor), LastTenant: (*lease.Tenant)(i.Keeps.LastTenant)}}
	s.key, s.kubelet, s.writing, s.imaged = c.Enrolment, nil, true, false
}
