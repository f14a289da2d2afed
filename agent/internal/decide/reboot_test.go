package decide

import (
	"testing"

	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/lease"
)

func TestAReleaseIsReportedOnlyAfterItsReboot(t *testing.T) {
	s := journal.State{ID: "J", Job: journal.Job{ID: "K", Phase: journal.Removal, Binding: "b"}}
	s = OnResult(s, Result{RebootFrom: "first"})
	s = OnResult(s, Result{Failure: "systemd is busy"})
	s = OnOrder(Facts{Journal: s}, lease.DeprovisionOrder{Binding: "b"}, Fresh{Job: "L"})
	if r, claim := Report(Facts{Journal: s}); s.Job.BootID != "first" || r.State != lease.Deprovisioning || r.Deprovisioned != "" || claim != nil {
		t.Errorf("before the reboot, the job is %+v and the report %+v", s.Job, r)
	}
	if r, _ := Report(Facts{Journal: OnResult(s, Result{})}); r.State != lease.Idle || r.Deprovisioned != "b" {
		t.Errorf("after the reboot, the report is %+v", r)
	}
}
