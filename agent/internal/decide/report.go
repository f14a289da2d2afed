package decide

import (
	"fmt"
	"strings"

	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/lease"
)

// reported gives each phase its state, and the name of its step.
var reported = map[journal.Phase]struct {
	state lease.State
	step  string
}{
	journal.Free:               {state: lease.Idle},
	journal.Refused:            {state: lease.ProvisioningFailed},
	journal.ProvisionHook:      {lease.Provisioning, "running the provision hook"},
	journal.Bootstrap:          {lease.Provisioning, "running the bootstrap script"},
	journal.Download:           {lease.Provisioning, "downloading and checking the image"},
	journal.Staged:             {lease.Provisioning, "waiting for the order to write the image"},
	journal.Reinstall:          {lease.Provisioning, "restarting to write the image"},
	journal.FirstBoot:          {lease.Provisioning, "waiting for the new system to apply the bootstrap data"},
	journal.Provisioned:        {state: lease.Provisioned},
	journal.ProvisioningFailed: {state: lease.ProvisioningFailed},
	journal.DeprovisionHook:    {lease.Deprovisioning, "running the deprovision hook"},
	journal.Removal:            {lease.Deprovisioning, "cleaning"},
	journal.Reboot:             {lease.Deprovisioning, "rebooting"},
	journal.EraseDisks:         {lease.Deprovisioning, "erasing clean.wipeDisks"},
	journal.EraseSystem:        {lease.Deprovisioning, "shutting down to erase the system"},
	journal.CleaningFailed:     {state: lease.CleaningFailed},
}

// Report returns what the host says of its work, and its claim if it is fit
// for a Machine.
func Report(f Facts) (lease.Report, *lease.Claim) {
	s, job := f.Journal, f.Journal.Job
	r := lease.Report{
		Journal: s.ID, State: reported[job.Phase].state, Binding: job.Binding,
		Deprovisioned: s.Deprovisioned, Stopped: job.Stopped, Untouched: job.Phase == journal.Refused, Message: progress(job),
		Timings: s.Timings, Staged: job.Phase == journal.Staged, KeptFor: s.KeptFor, Verbs: lease.Verbs(),
		Leftovers: lease.Lines(f.Leftovers, lease.MaxLines), LastTenant: s.LastTenant, Answered: s.Answered, BIOS: biosReport(f),
	}
	if job.Phase.Staging() { // or the tenant before could pass this binding off as its own
		r.LastTenant = &job.Tenant
	}
	if job.Phase == journal.Download && f.Progress != "" {
		r.Message += ", " + f.Progress
	}
	if r.BMC = f.BMC; offOrdered(f) {
		r.BMC.Power = lease.PowerOffOrdered
	}
	if n := len(s.Requests); n > 0 {
		r.Request = new(s.Requests[n-1])
	}
	switch {
	case f.Damage != nil:
		r.State = lease.JournalDamaged
		r.Message = fmt.Sprintf("%v; put a good copy back and restart the agent, or %s", f.Damage, orderClean)
	case job.Phase == journal.Free && len(f.Evidence) > 0:
		r.State, r.Message = lease.InUse, inUse(f.Evidence)
	}
	if f.Unwritable != nil {
		r.Blocked = fmt.Sprintf("the journal cannot be written, so no work starts: %v; give stateDir free space and make it writable", f.Unwritable)
		r.Message = strings.TrimSuffix(r.Blocked+". "+r.Message, ". ")
	} else if r.State == lease.Idle {
		var bid *lease.Claim
		r.Uncleanable = message(f.Uncleanable)
		bid, r.Message = claim(f, r)
		return r, bid
	}
	return r, nil
}

func progress(job journal.Job) string {
	step := reported[job.Phase].step
	if job.Phase == journal.Bootstrap && (job.Format == lease.CloudConfig || job.Format == lease.CloudInit) {
		step = "applying the cloud-config"
	}
	switch {
	case step == "":
		return job.Failure
	case job.Failure == "":
		return step
	}
	return fmt.Sprintf("%s, try %d of %d; before that, %s", step, job.FailedTries+1, len(cleaningPauses), job.Failure)
}

const orderClean = "erase the host's Kubernetes data with 'hostlease-coordinator host clean'"

func inUse(evidence []string) string {
	return lease.Printable(fmt.Sprintf("the host holds a kubelet's credentials or etcd data that Hostlease did not put there (%s)", strings.Join(evidence, ", ")))
}
