package power

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

// An installation is recorded, confirmed by the command, booted by a fencer, and given leave
// to write. The fencer's part is in install_medium.go, and the server's calls are in install_call.go.

const (
	// leastInstallStep is the limit of a download, a write and a first boot, unless --reinstall-timeout is longer.
	leastInstallStep = 30 * time.Minute
	// leaveLimit is how long a server waits for a cluster's Nodes to be listed.
	leaveLimit = 10 * time.Minute
	// confirmLimit is how long the command has to confirm an installation.
	confirmLimit = 2 * time.Minute

	// mayHaveRun takes the place of "No disk was changed" where the Host may be from a backup.
	mayHaveRun = ". The install may have gone further than this copy shows, so look at the server"
)

// Rescue is what the lifecycle knows of a host that is to be installed.
type Rescue struct {
	// InUse says why it must not be. Unlisted says that a cluster's Nodes are not known yet.
	InUse    string
	Unlisted bool
	Keeps    v1alpha1.KeptData
}

// nextInstallStep lets nothing else happen to a host while it is installed.
func nextInstallStep(f *Facts) (binding.Step, bool) {
	i, req, last := f.Installation(), f.Host.Spec.Request, f.Host.Status.LastRequest
	switch {
	case i.Running():
		for _, next := range [...]func(*Facts) (binding.Step, bool){endInstall, followFencer, nextOperation, giveLeave, closeRequest} {
			if step, ok := next(f); ok {
				return step, true
			}
		}
		return binding.Step{}, true
	// Its request was taken back, and would show as running for ever.
	case i != nil && req == nil && last != nil && last.ID == i.RequestID && !binding.RequestClosed(last.State):
		return binding.Step{Action: binding.CloseRequest, Request: &v1alpha1.RequestStatus{ID: last.ID, Action: last.Action, State: i.State, Message: i.Message}}, true
	case f.InstallRequested() && f.installStatus().State == v1alpha1.RequestPending && f.installDelay() == "":
		return f.recordInstall(), true
	}
	return binding.Step{}, false
}

// recordInstall stores the installation and its attempt in one write, before any fencer hears of it.
func (f *Facts) recordInstall() binding.Step {
	if f.Stale(binding.RequestEvidence) {
		return f.Read(binding.RequestEvidence)
	}
	spec, now := f.Host.Spec.DeepCopy(), metav1.NewTime(f.Now)
	i := &v1alpha1.Installation{
		ID: f.NewID, RequestID: spec.Request.ID, HostUID: f.Host.UID, ImageKey: f.Admission.ImageKey, Manual: spec.Request.Install.Manual,
		Serial: spec.Serial, SystemDisk: *spec.SystemDisk, Network: spec.Network, Replaces: spec.EnrollmentID, Keeps: f.Rescue.Keeps, State: v1alpha1.RequestRunning,
	}
	i.Begin(v1alpha1.InstallOrdered, now)
	step := f.setInstallation(i)
	if !i.Manual {
		by, _ := f.installer()
		step.Fencing = &v1alpha1.Fencing{Last: f.fencing().Last, Open: []v1alpha1.Attempt{{
			ID: i.ID, Fencer: by.Name, Instance: instance(by), Action: v1alpha1.ActionInstall, Cause: requestCause(i.RequestID), StartedAt: now,
		}}}
	}
	step.Event = &binding.Event{Reason: string(v1alpha1.ReasonInstalling), Message: "Request " + i.RequestID + " installs the server with the serial number " + binding.Quote(i.Serial)}
	return step
}

func (f *Facts) setInstallation(i *v1alpha1.Installation) binding.Step {
	return binding.Step{Action: binding.SetInstallation, Installation: i, Fencing: f.Host.Spec.Fencing}
}

func (f *Facts) beginInstallStep(name v1alpha1.InstallStepName) binding.Step {
	i := f.Installation().DeepCopy()
	i.Begin(name, metav1.NewTime(f.Now))
	return f.setInstallation(i)
}

func endInstall(f *Facts) (binding.Step, bool) {
	i := f.Installation().DeepCopy()
	switch cause := f.installFailure(); {
	case i.Reached(v1alpha1.InstallWriting) && f.Report() != nil:
		i.State, i.EndedAt = v1alpha1.RequestDone, metav1.NewTime(f.Now)
	case cause != "" && f.signOfRestore() != "":
		i.State, i.EndedAt, i.Message = v1alpha1.RequestFailed, metav1.NewTime(f.Now), f.signOfRestore()+mayHaveRun
	case cause != "":
		failInstall(i, cause, f.Now)
	default:
		return binding.Step{}, false
	}
	return f.setInstallation(i), true
}

// signOfRestore says why an installation that has failed may be an old copy, or returns "".
func (f *Facts) signOfRestore() string {
	switch i, last := f.Installation(), f.fencing().Last; {
	case i.HostUID != f.Host.UID:
		return withdrawn(f.Host)
	// Only a call, or the installation's end, has the medium ejected.
	case last != nil && last.ID == i.ID && last.State == v1alpha1.RequestDone && !i.Reached(v1alpha1.InstallDownloading):
		return fmt.Sprintf("Fencer %s has had this order before, as when the cluster's etcd was restored", last.Fencer)
	case f.confirmationMissed():
		return notConfirmed
	}
	return ""
}

const notConfirmed = "The command 'host install' has not confirmed the order: it was interrupted, or the cluster's etcd was restored"

// unconfirmed says that the installation still waits for the command. Nothing starts before, because a
// snapshot of the cluster's etcd keeps UIDs. One from after names the only process of a fencer that may
// boot the server, and that knows what it has done.
func unconfirmed(h *v1alpha1.Host) bool {
	i, req := h.Spec.Installation, h.Spec.Request
	return req != nil && req.ID == i.RequestID && req.Install != nil && req.Install.InstallationID != i.ID && !i.Reached(v1alpha1.InstallWriting)
}

func (f *Facts) confirmationMissed() bool {
	deadline, _ := f.installDeadline()
	return unconfirmed(f.Host) && !f.Now.Before(deadline)
}

func failInstall(i *v1alpha1.Installation, cause string, now time.Time) {
	i.State, i.EndedAt, i.Message = v1alpha1.RequestFailed, metav1.NewTime(now), cause+". No disk was changed"
	if i.Reached(v1alpha1.InstallWriting) {
		i.Message = cause + ". The system disk may be overwritten, and the old system's key is revoked"
	}
}

// installFailure says why a running installation must end, or returns "".
func (f *Facts) installFailure() string {
	i := f.Installation()
	if deadline, cause := f.installDeadline(); !f.Now.Before(deadline) {
		return cause
	}
	if i.Reached(v1alpha1.InstallWriting) {
		return "" // nothing can take a write back
	}
	if why := cmp.Or(withdrawn(f.Host), f.Rescue.InUse); why != "" || i.Manual || i.Reached(v1alpha1.InstallDownloading) {
		return why
	}
	return f.bootFailure()
}

// withdrawn says why the order behind the Host's installation no longer stands, or returns "".
func withdrawn(h *v1alpha1.Host) string {
	switch i, req := h.Spec.Installation, h.Spec.Request; {
	case i.HostUID != h.UID:
		return "The Host was restored or made anew, which orders nothing"
	case h.DeletionTimestamp != nil:
		return "The Host was deleted"
	case req == nil || req.ID != i.RequestID || req.Install == nil:
		return "The request was taken back"
	case h.Spec.EnrollmentID != i.Replaces:
		return "The host was enrolled meanwhile"
	}
	return ""
}

// installDeadline is the limit of the running step, and what it means to miss it.
func (f *Facts) installDeadline() (time.Time, string) {
	i, limit := f.Installation(), max(leastInstallStep, f.ReinstallTimeout)
	if unconfirmed(f.Host) {
		return i.Step().StartedAt.Add(confirmLimit), notConfirmed
	}
	switch step := i.Step(); step.Name {
	case v1alpha1.InstallDownloading:
		if f.installAttempt() != nil {
			return step.StartedAt.Add(limit), fmt.Sprintf("No fencer has ejected the medium within %s. See the condition Fenceable", limit)
		}
		return step.StartedAt.Add(limit), fmt.Sprintf("The server has not fetched the image within %s. Look at its console; for a slow link, raise --reinstall-timeout", limit)
	case v1alpha1.InstallDownloaded:
		return step.StartedAt.Add(leaveLimit), fmt.Sprintf("A cluster's Nodes could not be listed within %s, and one may use the host. See the coordinator's log", leaveLimit)
	case v1alpha1.InstallWriting:
		limit += binding.EraseAllowance(i.EraseSeconds)
		return step.StartedAt.Add(limit), fmt.Sprintf("The server has not written the image within %s. Look at its console", limit)
	case v1alpha1.InstallRebooting:
		return step.StartedAt.Add(limit), fmt.Sprintf("The new system's agent has not reported within %s. Look at the console, and check the boot order, the image's format and spec.network", limit)
	default:
		if !i.Manual && step.Name != v1alpha1.InstallBooting {
			return binding.TicketExpiry(i), "The fencer has not booted the server before the ticket expired. See its log"
		}
		return binding.TicketExpiry(i), "The server has not called before the ticket expired: the medium does not boot, or spec.network does not reach the gate. Look at its console"
	}
}

// giveLeave waits for the eject, after which no fencer's command can cut the write.
func giveLeave(f *Facts) (binding.Step, bool) {
	switch i := f.Installation(); {
	// The old system's lease would keep the new agent waiting.
	case i.Step().Name == v1alpha1.InstallWriting && f.Agent.Report != nil && f.Etcd == nil:
		return binding.Step{Action: binding.EvictAgent}, true
	case i.Step().Name != v1alpha1.InstallDownloaded, i.Server == nil, len(f.fencing().Open) > 0, f.Rescue.Unlisted:
		return binding.Step{}, false
	case f.Stale(binding.RequestEvidence):
		return f.Read(binding.RequestEvidence), true
	}
	step := f.beginInstallStep(v1alpha1.InstallWriting)
	step.Action = binding.AllowWrite
	step.Event = &binding.Event{Reason: string(v1alpha1.InstallWriting), Message: "The server may now overwrite disk " + step.Installation.Disk + ", and has a new key and journal"}
	return step, true
}

// installStatus returns how the Host's request stands. It is one to install.
func (f *Facts) installStatus() *v1alpha1.RequestStatus {
	req, i := f.Host.Spec.Request, f.Installation()
	if i == nil || i.RequestID != req.ID {
		s := &v1alpha1.RequestStatus{ID: req.ID, Action: req.Action, State: v1alpha1.RequestPending, Message: f.installDelay()}
		switch why := f.installRefusal(); {
		case f.StoredOutcome() != nil:
			return f.StoredOutcome()
		case f.Now.Sub(req.RequestedAt.Time) > binding.RequestLifetime:
			s.State, s.Message = v1alpha1.RequestExpired, fmt.Sprintf("It did not start within %s. Ask again", binding.RequestLifetime)
		case why != "":
			s.State, s.Message = v1alpha1.RequestRefused, why
		}
		return s
	}
	s := &v1alpha1.RequestStatus{ID: req.ID, Action: req.Action, State: i.State, Message: i.Message}
	switch {
	case i.Running():
		s.Message = f.installProgress()
	case len(f.fencing().Open) == 0:
	case f.Now.Sub(i.EndedAt.Time) < attemptLimit:
		s.State, s.Message = v1alpha1.RequestRunning, i.Message+". Waiting for the medium to be ejected"
	default:
		s.Message += ". The fencer has yet to close its order: see the condition Available"
	}
	return s
}

func (f *Facts) installProgress() string {
	step := f.Installation().Step()
	deadline, _ := f.installDeadline()
	return fmt.Sprintf("The install is at step %s since %s, which must end by %s", step.Name, step.StartedAt.UTC().Format(time.RFC3339), deadline.UTC().Format(time.RFC3339))
}

// installWait is nil unless an installation keeps the host from a Machine.
func (f *Facts) installWait() *binding.Condition {
	if !f.Installation().Running() {
		return nil
	}
	return binding.False(v1alpha1.Available, v1alpha1.ReasonInstalling, "%s", f.installProgress())
}

// installDelay is what a request waits for that may soon be there, or "".
func (f *Facts) installDelay() string {
	switch {
	case f.Etcd != nil:
		return "Waiting for etcd"
	case f.Rescue.Unlisted:
		return "Waiting for the Nodes of every cluster to be listed"
	case f.attemptAwaited(), f.FencersBrieflyAway:
		return "Waiting for a fencer"
	}
	return ""
}

// installRefusal says why the Host's request must not start, or returns "".
func (f *Facts) installRefusal() string {
	terms := f.Host.Spec.Request.Install
	switch why := cmp.Or(f.Misdated(), InstallSpecProblem(f.Host), f.Rescue.InUse, f.Misaddressed()); {
	case terms == nil || terms.HostUID != f.Host.UID:
		return "request.install is missing, or is for another Host of this name, as after a restore. To install this one, run " + f.HostCommand("install")
	case f.Installation().Running():
		return "Another install is under way. " + f.installProgress()
	case why != "":
		return why
	case f.Admission.Authority == "":
		return "The coordinator runs with --insecure-etcd, and so has no gate for the server to call"
	case f.installDelay() != "":
		return ""
	case len(f.fencing().Open) > 0:
		return fmt.Sprintf("Fencer %s has yet to close an order, which could cut the write. Bring its agent back; or make sure that it is stopped, run %s, and apply the Host again",
			f.fencing().Open[0].Fencer, f.ForceCommand())
	case terms.Manual:
		return ""
	}
	_, why := f.installer()
	return why
}

// InstallSpecProblem says what the Host lacks for an install, or returns "".
func InstallSpecProblem(h *v1alpha1.Host) string {
	switch s, err := h.Spec, binding.NetworkOf(h.Spec.Network).Check(); {
	case h.DeletionTimestamp != nil:
		return "The Host is being deleted. Wait for that to end, and apply it again"
	case foldSerial(s.Serial) == "":
		return "The Host has no spec.serial. Set it to the server's serial number, which 'hostlease-agent bmc info --bmc ADDRESS' or its label shows"
	case s.SystemDisk == nil || *s.SystemDisk == v1alpha1.DiskHint{}:
		return "The Host has no spec.systemDisk. Name the disk to overwrite, such as by its serialNumber or wwn"
	case err != nil:
		return "spec.network." + err.Error()
	}
	return ""
}

// OtherHostOf says that the server to be installed takes part under another name, or returns "".
func OtherHostOf(h *v1alpha1.Host, hosts []*v1alpha1.Host) string {
	serial := h.Spec.Serial
	if i := h.Spec.Installation; i.Running() {
		serial = i.Serial
	}
	own := serverOf(lastKnown(h).Identity)
	i := slices.IndexFunc(hosts, func(other *v1alpha1.Host) bool {
		known := serverOf(lastKnown(other).Identity)
		// The nodes of one chassis may share a serial number.
		sibling := carries(own, serial) && compareServers(known, own) == otherServer
		named := carries(known, serial) || carries(lease.Server{Serial: other.Spec.Serial, BoardSerial: other.Status.BMC.Serial}, serial)
		return other.Name != h.Name && named && !sibling
	})
	if i < 0 {
		return ""
	}
	return fmt.Sprintf("The serial number %s is that of Host %s. Correct spec.serial, or retire that Host first", binding.Quote(serial), hosts[i].Name)
}

// carries says that a server's firmware has this serial number, as its own or its board's.
func carries(s lease.Server, serial string) bool {
	return compareServers(lease.Server{Serial: serial}, s) == sameServer
}

// shows says that a BMC has this serial number.
func shows(s lease.Server, serial string) bool {
	return compareServers(s, lease.Server{Serial: serial}) == sameServer
}
