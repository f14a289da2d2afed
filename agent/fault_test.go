package agent_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hostlease/hostlease/agent"
	"github.com/hostlease/hostlease/agent/internal/status"
	"github.com/hostlease/hostlease/lease"
)

func TestADamagedJournalNeverReadsAsEmpty(t *testing.T) {
	r := newRig(t)
	pids := r.pipe("pids")
	before := r.start().Report.Journal
	r.provision("a", "setsid sleep 600 & echo $! >$RIG/pids")
	r.awaitState(lease.Provisioned)
	daemon := r.pids(pids)
	r.halt()
	const damaged = `{"version":1,"sha`
	r.write("state/journal.json", damaged)

	r.want(r.start(), lease.JournalDamaged, "", "cut short")
	r.want(r.provision("b", ""), lease.JournalDamaged, "")
	if got := r.order(lease.DeprovisionOrder{Binding: "a"}); got.Report.Deprovisioned != "" {
		t.Error("a host that cannot know what it started said that nothing is left")
	}
	r.wantOutcome(r.clean("late", "a", -time.Second), lease.Refused)
	r.wantFile("state/journal.json", damaged)
	r.wantFile("ran", "bootstrap\n")
	r.wantRunning(true, daemon...)

	got := r.clean("r1", "a", time.Minute)
	r.want(got, lease.Idle, "")
	r.wantRunning(false, daemon...)
	if got.Report.Journal == before || got.Report.Deprovisioned != "a" {
		t.Errorf("want a new journal and binding a undone, got %+v", got.Report)
	}
	aside, _ := filepath.Glob(r.path("state/journal.json.damaged-*"))
	if len(aside) != 1 {
		t.Fatalf("kept aside: %v", aside)
	}
	r.wantFile("state/"+filepath.Base(aside[0]), damaged)
}

// blockJournal makes writes fail, for root too, until mend is called.
func (r *rig) blockJournal() (mend func()) {
	journal := r.path("state/journal.json")
	r.must(os.Remove(journal))
	r.must(os.Mkdir(journal, 0o700))
	return func() { r.must(os.Remove(journal)) }
}

func saysUnwritable(got lease.Report) bool { return strings.Contains(got.Message, "cannot be written") }

func TestNoWorkStartsWithoutARecord(t *testing.T) {
	r := newRig(t)
	r.start()
	mend := r.blockJournal()
	if got := r.provision("a", ""); got.Claim != nil || got.Report.Binding != "" || !saysUnwritable(*got.Report) {
		t.Fatalf("got claim %v and %+v", got.Claim, got.Report)
	}
	r.wantFile("ran", "")

	mend()
	r.want(r.await("the journal to recover", func(got lease.Report) bool { return !saysUnwritable(got) }), lease.Idle, "")
	r.wantFile("state/bootstrap", "")
	r.provision("a", "")
	r.awaitState(lease.Provisioned)
}

func TestOrdersThatChangeNothingAreTakenEverMoreSlowly(t *testing.T) {
	r := newRig(t)
	r.start()
	r.release("never")
	began := time.Now()
	for range 4 {
		r.release("never")
	}
	if took := time.Since(began); took < 700*time.Millisecond {
		t.Errorf("four orders were taken in %s, so resending them would spin", took)
	}
}

func TestAResultWaitsForTheJournal(t *testing.T) {
	r := newRig(t)
	gate := r.pipe("gate")
	r.start()
	r.provision("a", "read go <$RIG/gate")
	mend := r.blockJournal()
	_, err := gate.WriteString("go\n")
	r.must(err)
	r.want(r.await("the write to fail", saysUnwritable), lease.Provisioning, "a")
	mend()
	r.awaitState(lease.Provisioned)
	r.wantFile("ran", "bootstrap\n")
}

func TestASecondAgentYields(t *testing.T) {
	r := newRig(t)
	first := r.start()
	err := agent.Run(t.Context(), r.path("agent.yaml"), slog.New(slog.DiscardHandler))
	if err == nil || !strings.Contains(err.Error(), "another agent is running") {
		t.Errorf("a second agent on one stateDir: %v", err)
	}

	defer r.run(r.writeConfig("twin.yaml", "twin"))()
	r.until("the twin to say why it waits", func() bool { return strings.Contains(r.log.String(), lease.ErrNameTaken.Error()) })
	if s, err := status.Ask(r.path("twin")); err != nil || s.Connected || s.Problem != lease.ErrNameTaken.Error() {
		t.Errorf("the twin's status is %+v, %v", s, err)
	}
	r.stop()
	r.await("the twin to take over", func(got lease.Report) bool { return got.Journal != first.Report.Journal })
}

func TestAnIgnoredAgentSaysSoOnce(t *testing.T) {
	r := newRig(t)
	r.must(r.mirror.Ignore(t.Context(), hostName, r.start(), "there is no Host"))
	r.until("the log to say so", func() bool { return strings.Contains(r.log.String(), "there is no Host") })
	r.release("never")
	if s, err := status.Ask(r.path("state")); err != nil || !strings.Contains(s.Problem, "there is no Host") {
		t.Errorf("the status is %+v, %v", s, err)
	}
	if n := strings.Count(r.log.String(), "there is no Host"); n != 1 {
		t.Errorf("it was logged %d times", n)
	}
}
