package decide

import (
	"slices"
	"time"

	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/lease"
)

// cleaningPauses has the pause before each try at cleaning.
var cleaningPauses = [...]time.Duration{0, time.Second, 3 * time.Second}

// Pause is how long to wait before the job's step starts.
func Pause(job journal.Job) time.Duration {
	if job.Failure == "" {
		return 0
	}
	return cleaningPauses[min(job.FailedTries, len(cleaningPauses)-1)]
}

// Result is how a step ended.
type Result struct {
	// Failure is empty if the step succeeded.
	Failure string
	// Stopped says, after a failed try at cleaning, that no kubelet or
	// container runs.
	Stopped bool
	// RebootFrom is the current boot, if a reboot is to follow the removal or the download.
	RebootFrom journal.BootID
}

// message bounds what the journal stores, and makes it safe to show.
func message(text string) string { return lease.Message(text, lease.MaxMessageBytes) }

// withoutOutput keeps what a tenant printed out of a clean host's journal.
func withoutOutput(requests []lease.RequestResult) []lease.RequestResult {
	requests = slices.Clone(requests)
	for i, r := range requests {
		requests[i].Message = lease.Headline(r.Message)
	}
	return requests
}

// OnResult returns the state after the step of the current job.
func OnResult(s journal.State, r Result) journal.State {
	job := s.Job
	r.Failure = message(r.Failure)
	switch failed := r.Failure != ""; {
	case job.Phase.Erasing():
		return endErase(s, r.Failure)
	case failed && job.Phase.Staging():
		s.Job.Phase, s.Job.Failure, s.Job.BootID = journal.Refused, "the disk is unchanged: "+r.Failure, ""
	case failed && job.Phase.Provisioning():
		s.Job.Phase, s.Job.Failure = journal.ProvisioningFailed, r.Failure
	case failed && job.Phase.Cleaning():
		s.Job.FailedTries++
		s.Job.Failure = r.Failure
		if s.Job.FailedTries >= len(cleaningPauses) {
			s.Job.Phase, s.Job.Stopped = journal.CleaningFailed, r.Stopped
			s = answer(s, lease.RequestResult{ID: job.Request, Outcome: lease.Failed, Message: r.Failure})
		}
	case job.Phase == journal.ProvisionHook:
		s.Job.Phase = journal.Bootstrap
	case job.Phase == journal.Download:
		s.Job.Phase, s.Job.BootID = journal.Staged, r.RebootFrom
	case job.Phase == journal.Reinstall:
		s.Job.Phase, s.Job.BootID = journal.FirstBoot, ""
		s.LastTenant = new(job.Tenant) // only in the new system's journal, for the old system may come back
	case job.Phase == journal.Bootstrap, job.Phase == journal.FirstBoot:
		s.Job.Phase = journal.Provisioned
	case job.Phase == journal.DeprovisionHook:
		s.Job.Phase, s.Job.Failure = journal.Removal, ""
	case job.Phase == journal.Removal && r.RebootFrom != "":
		s.Job.Phase, s.Job.Failure, s.Job.BootID = journal.Reboot, "", r.RebootFrom
	case job.Phase == journal.Removal, job.Phase == journal.Reboot:
		if s.Job = (journal.Job{}); !job.KeepDisks {
			s.KeptFor = ""
		}
		s.Requests = withoutOutput(s.Requests)
		s = finish(finish(s, job.Binding), job.RequestBinding)
		s = answer(s, lease.RequestResult{ID: job.Request, Outcome: lease.Done})
	}
	return s
}
