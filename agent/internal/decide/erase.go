package decide

import (
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/lease"
)

func onErase(f Facts, o lease.EraseOrder, fresh Fresh) journal.State {
	s := f.Journal
	if answered, ok := answerOld(s, o.OneShot, fresh); ok {
		return answered
	}
	if why := eraseRefusal(f); why != "" {
		return answer(s, lease.RequestResult{ID: o.Request, Outcome: lease.Refused, Message: why})
	}
	if s.Job = (journal.Job{ID: fresh.Job, Phase: journal.EraseDisks, Request: o.Request}); o.System {
		s.Job.Phase, s.Job.BootID = journal.EraseSystem, fresh.BootID
	}
	return answer(s, lease.RequestResult{ID: o.Request, Outcome: lease.Running})
}

func eraseRefusal(f Facts) string {
	switch {
	case f.Journal.KeptFor != "":
		return "the host keeps a pool's data; wipe that with 'hostlease-coordinator host clean'"
	case f.Journal.Job.Phase != journal.Free:
		return "the host is not clean; run 'hostlease-coordinator host clean'"
	case len(f.Evidence) > 0:
		return inUse(f.Evidence) + "; " + orderClean
	case f.GoingDown:
		return "the host was ordered to power off or cycle; wait until it is back"
	}
	return ""
}

// endErase takes an empty failure for a success. Neither is tried again.
func endErase(s journal.State, failure string) journal.State {
	result := lease.RequestResult{ID: s.Job.Request, Outcome: lease.Done}
	if s.Job = (journal.Job{}); failure != "" {
		result.Outcome, result.Message = lease.Failed, failure
	}
	return answer(s, result)
}

// dropSystemErase keeps that order from outlasting the agent that took it.
// After a reboot the step itself fails, with the cause.
func dropSystemErase(s journal.State, bootID journal.BootID) journal.State {
	if s.Job.Phase != journal.EraseSystem || s.Job.BootID != bootID {
		return s
	}
	return endErase(s, "the system disk is unchanged: the agent was restarted before the shutdown")
}
