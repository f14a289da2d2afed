package agent_test

import (
	"testing"
	"time"

	"github.com/hostlease/hostlease/lease"
)

func (r *rig) wantOutcome(got lease.Agent, want lease.Outcome) {
	r.Helper()
	if got.Report.Request == nil || got.Report.Request.Outcome != want {
		r.Errorf("the request stands at %+v, want %s", got.Report.Request, want)
	}
}

func TestReleaseCancelsARunningScript(t *testing.T) {
	r := newRig(t)
	pids := r.pipe("pids")
	r.start()
	r.provision("a", join+"trap '' TERM; setsid sleep 600 & echo $$ $! >$RIG/pids; wait; echo late >>$RIG/ran")
	tree := r.pids(pids)
	r.want(r.release("a"), lease.Idle, "")
	r.wantRunning(false, tree...)
	r.wantFile("ran", "bootstrap\n")
	r.wantFile("state/bootstrap", "")
}

func TestABindingThatNeverStartedIsReportedDoneAndTouchesNothing(t *testing.T) {
	r := newRig(t)
	r.hooks("", "")
	r.write("root/var/lib/kubelet/notes", "theirs")
	r.start()
	r.want(r.release("never"), lease.Idle, "")

	r.provision("a", join)
	r.awaitState(lease.Provisioned)
	r.want(r.release("neither"), lease.Provisioned, "a")
	r.halt()
	if got := r.start().Report.Deprovisioned; got != "neither" {
		t.Errorf("after a restart, Deprovisioned is %q", got)
	}
	r.wantFile("root/var/lib/kubelet/notes", "theirs")
	r.wantFile(credentials, "ours\n")
	r.wantFile("ran", "provision\nbootstrap\n")
}

func TestCleaningStopsAfterThreeTriesUntilItIsOrderedAgain(t *testing.T) {
	r := newRig(t)
	r.hooks("", "[ -e $RIG/mended ] || { echo volume is busy; exit 3; }")
	r.start()
	r.provision("a", join)
	r.awaitState(lease.Provisioned)
	r.order(lease.DeprovisionOrder{Binding: "a"})
	got := r.awaitState(lease.CleaningFailed)
	r.want(got, lease.CleaningFailed, "a", "deprovision hook", "exit status 3", "volume is busy")
	if !got.Report.Stopped || got.Report.Deprovisioned != "" {
		t.Errorf("want a host that is stopped but not released, got %+v", got.Report)
	}
	r.halt()
	r.start()
	r.want(r.order(lease.DeprovisionOrder{Binding: "a"}), lease.CleaningFailed, "a")
	r.wantFile("ran", "provision\nbootstrap\ndeprovision\ndeprovision\ndeprovision\n")

	r.write("mended", "yes")
	got = r.clean("r1", "", time.Minute)
	r.wantOutcome(got, lease.Done)
	r.want(got, lease.Idle, "")
	if got.Report.Deprovisioned != "a" {
		t.Errorf("Deprovisioned is %q, want the binding that was undone", got.Report.Deprovisioned)
	}
}

func TestACleanOrderRunsOnceAndOnlyInTime(t *testing.T) {
	r := newRig(t)
	r.settings = "clean: {keepPaths: [/var/lib/kubelet/plugins]}\n"
	r.write(credentials, "theirs")
	r.write("root/var/lib/kubelet/plugins/data", "kept")
	r.start()
	r.wantOutcome(r.clean("late", "", -time.Second), lease.Refused)
	r.wantFile(credentials, "theirs")

	r.want(r.clean("r1", "", time.Minute), lease.Idle, "")
	r.wantFile(credentials, "")
	r.wantFile("root/var/lib/kubelet/plugins/data", "kept")

	r.halt()
	r.write(credentials, "the next tenant's")
	r.wantOutcome(r.start(), lease.Done)
	r.wantOutcome(r.clean("late", "", time.Minute), lease.Refused)
	r.want(r.clean("r1", "", time.Minute), lease.InUse, "")
	r.wantFile(credentials, "the next tenant's")
}
