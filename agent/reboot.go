package agent

import (
	"time"

	"github.com/hostlease/hostlease/agent/internal/journal"
)

// rebootNoticeLimit outlasts a coordinator's restart. There is a limit because the
// reboot may be what brings the network back.
const rebootNoticeLimit = 30 * time.Second

// rebootNotice is the report of a cleaning's reboot, on its way to etcd. Without
// it the coordinator takes the host for dead, and has it powered off.
type rebootNotice struct {
	job journal.JobID
	// overdue is nil once the wait is over.
	overdue <-chan time.Time
}

// rebootAhead says that a cleaning or an erase is about to restart the host, or has asked for that.
func (l *loop) rebootAhead() bool {
	job := l.facts.Journal.Job
	return (job.Phase == journal.Reboot || job.Phase == journal.EraseSystem) && job.BootID == bootID()
}

// holdReboot says whether the job's step must wait for its report. Call it after publish.
func (l *loop) holdReboot() bool {
	if !l.rebootAhead() {
		return false
	}
	if job := l.facts.Journal.Job.ID; l.notice.job != job {
		l.notice = rebootNotice{job, time.After(rebootNoticeLimit)}
	}
	if l.presence.Flushed() {
		l.notice.overdue = nil
	}
	return l.notice.overdue != nil
}
