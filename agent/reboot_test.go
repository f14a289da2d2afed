package agent_test

import (
	"context"
	"encoding/json"
	"os"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/agent/internal/system"
	"github.com/hostlease/hostlease/lease"
)

// Under a test root the reboot is over at once, so only a report that goes first shows it.
func TestACleaningsRebootIsReportedFirst(t *testing.T) {
	r := newRig(t)
	boot, err := system.BootID()
	r.must(err)
	r.must(os.MkdirAll(r.path("state"), 0o700))
	r.must(journal.In(r.path("state")).Save(journal.State{
		ID: "j", Job: journal.Job{ID: "job", Phase: journal.Reboot, Binding: "a", BootID: journal.BootID(boot)},
	}))
	r.start()
	if got := r.awaitState(lease.Idle).Report; got.Deprovisioned != "a" || got.Cleaning.Reboot {
		t.Errorf("after the reboot, the report is %+v", got)
	}
	if got := r.firstReport(); got.State != lease.Deprovisioning || !got.Cleaning.Reboot {
		t.Errorf("the first report is %+v", got)
	}
}

// firstReport reads etcd's history, since the Mirror shows only the latest.
func (r *rig) firstReport() lease.Report {
	r.Helper()
	client, err := lease.Dial([]string{r.endpoint}, nil)
	r.must(err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	history := <-client.Watch(ctx, "/hostlease/hosts/"+hostName+"/report", clientv3.WithRev(1))
	if len(history.Events) == 0 {
		r.Fatalf("etcd has no report: %v", history.Err())
	}
	var stored struct{ Record lease.Report }
	r.must(json.Unmarshal(history.Events[0].Kv.Value, &stored))
	return stored.Record
}
