package lifecycle

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

// eraseID is that of 'host retire --erase' on this very Host, or "".
func (f *Facts) eraseID() string {
	if f.DeletionMode() == "" || f.Forced() {
		return ""
	}
	return f.Host.Spec.Deletion.EraseID
}

// nextErase comes where a retired Host would go. It orders the erase of the data
// disks, then that of the system, and lets the Host go once the agent has left for that.
func nextErase(f *Facts) binding.Step {
	r, shown := f.Report(), f.Shown(v1alpha1.Released)
	switch {
	case !f.Retiring():
		return binding.WaitFor(binding.False(v1alpha1.Released, v1alpha1.ReasonDeleting,
			"The command that deleted the Host has yet to give its order. If it was cut short, run %s, with --erase or without", f.HostCommand("retire")))
	case r == nil && shown != nil && shown.Reason == v1alpha1.ReasonErasingSystem:
		return binding.Step{Action: binding.RemoveHostFinalizer, Revoke: true, Event: &binding.Event{Reason: "EraseUnconfirmed", Message: shown.Message}}
	case f.Etcd != nil:
		return binding.WaitFor(f.EtcdDown(v1alpha1.Released))
	case f.AgentSilent():
		return binding.WaitFor(binding.False(v1alpha1.Released, v1alpha1.ReasonHostSilent,
			"The agent is silent, and nothing shows that the system disk is erased. Bring it back; or make sure that the host is off and run %s", f.ForceCommand()))
	case !r.Knows(lease.Erase):
		return f.eraseFailed("the agent is too old; upgrade it")
	}

	id := lease.RequestID(f.eraseID())
	disks, system := id+"-disks", id+"-system"
	erasing := binding.False(v1alpha1.Released, v1alpha1.ReasonErasing, "Host %s is erasing its clean.wipeDisks, which may take hours. Its system disk comes next", f.Key.Name)
	order := lease.EraseOrder{OneShot: lease.OneShot{Request: disks, Expires: f.Now.Add(binding.RequestLifetime)}}
	switch a := r.Request; {
	case a == nil, a.ID != disks && a.ID != system: // an agent that has had the order repeats its answer
	case a.ID == disks && a.Outcome == lease.Running:
		return binding.WaitFor(erasing)
	case a.ID == disks && a.Outcome == lease.Done:
		order.Request, order.System = system, true
	case a.Outcome == lease.Running:
		return binding.WaitFor(erasingSystem(r.Erasure))
	default:
		return f.eraseFailed(binding.Quote(a.Message))
	}
	if why := f.CleanRefusal(); why != "" {
		return binding.WaitFor(binding.False(v1alpha1.Released, v1alpha1.ReasonMachineInUse, "%s", why))
	}
	if r.State == lease.Deprovisioning || f.Host.Spec.Request != nil || f.UnlistedCluster != "" {
		return binding.WaitFor(erasing)
	}
	return f.Send(order, binding.RequestEvidence, erasing)
}

// eraseFailed names the order, by which the command tells its own failure from an earlier one.
func (f *Facts) eraseFailed(why string) binding.Step {
	return binding.WaitFor(binding.False(v1alpha1.Released, v1alpha1.ReasonEraseFailed,
		"Erase %s failed: %s. Then run %s with --erase again. With --abandon-erase instead, the Host goes and its disks stay as they are", f.eraseID(), why, f.HostCommand("retire")))
}

// erasingSystem is the last word on the server, so it tells what is known from what is not.
func erasingSystem(e lease.Erasure) *binding.Condition {
	var erased []string
	for _, d := range e.Disks {
		erased = append(erased, fmt.Sprintf("%s by %s in %s", d.Name, d.Method, d.Duration.Round(time.Second)))
	}
	return binding.False(v1alpha1.Released, v1alpha1.ReasonErasingSystem, "%s", binding.Quote(fmt.Sprintf(
		"Not confirmed: the erase of the system on %s. The agent has taken that order, and can report no more. "+
			"The server powers itself off only after a verified erase, which may take hours, so see that it does. Erased and verified: %s",
		strings.Join(e.SystemDisks, ", "), cmp.Or(strings.Join(erased, ", "), "no data disk"))))
}

// cleaningWait has a reason of its own for a secure erase, whose length is no sign of trouble.
func (f *Facts) cleaningWait() *binding.Condition {
	if r := f.Report(); r != nil && r.Erasure.Running {
		return binding.False(v1alpha1.Released, v1alpha1.ReasonErasing, "Host %s is erasing its clean.wipeDisks, which may take hours", f.Key.Name)
	}
	return binding.False(v1alpha1.Released, v1alpha1.ReasonCleaning, "Host %s is being cleaned", f.Key.Name)
}
