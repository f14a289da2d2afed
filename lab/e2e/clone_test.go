package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

const (
	nameTaken    = "another agent holds a live lease"
	boardRefused = "is not approved for Host"
	// lastingLease does not lapse on a busy machine.
	lastingLease = time.Minute
)

func ownUUID(h *lab.Host) { h.SetUUID(uuid.NewString()) }

// cloneDisk returns another server with h's files, name, credentials and journal.
func cloneDisk(t *testing.T, l *lab.Lab, h *lab.Host, name string) *lab.Host {
	t.Helper()
	clone := l.NewHost(name)
	clone.Install(h.EnrolledDir())
	if out, err := exec.Command("cp", "-a", h.Root, h.StateDir, filepath.Dir(clone.Root)).CombinedOutput(); err != nil {
		t.Fatalf("cp: %v: %s", err, out)
	}
	return clone
}

func wantNothingRan(t *testing.T, clones ...*lab.Host) {
	t.Helper()
	for _, clone := range clones {
		if ran := clone.Ledger(); len(ran) > 0 {
			t.Errorf("%s ran %v", clone.Name, ran)
		}
	}
}

// Neither server has a UUID here, so only the lease tells them apart.
func TestCloneWaitsWhileTheOriginalRuns(t *testing.T) {
	lab.UnderEachAPI(t, func(t *testing.T, api cluster.MachineAPI) {
		l := lab.Start(t, lab.Under(api), lab.LeaseTTL(lastingLease))
		h := l.AddHost("h")
		clone := cloneDisk(t, l, h, "clone")
		clone.Agent.Start()
		clone.WaitLog(nameTaken, 1)

		m := l.CreateMachine("m")
		l.WaitRunning(m)
		l.DeleteMachine(m)
		l.WaitGoneAfterNode(m, h)
		l.WaitFree(h)
		l.WantRan(h, lab.Bootstrap, 1)
		wantNothingRan(t, clone)
	})
}

func TestCloneStaysOutWhileTheOriginalRestarts(t *testing.T) {
	lab.UnderEachAPI(t, func(t *testing.T, api cluster.MachineAPI) {
		l := lab.Start(t, lab.Under(api))
		h := l.AddHost("h", ownUUID)
		// This one would be sent the order again, and the next has the data on its disk.
		idle := cloneDisk(t, l, h, "idle")
		endHook, endBootstrap := h.Stall(lab.ProvisionHook), h.Stall(lab.Bootstrap)
		m := l.CreateMachine("m")
		l.WaitStep(h, lab.ProvisionHook)
		busy := cloneDisk(t, l, h, "busy")
		endHook()
		l.WaitStep(h, lab.Bootstrap)

		h.Agent.Stop()
		for _, clone := range []*lab.Host{idle, busy} {
			ownUUID(clone)
			clone.Agent.Start()
			l.Wait("the clone to be refused, or to run something", func() bool { return containsAll(clone.Agent.Log(), boardRefused) || len(clone.Ledger()) > 0 })
			wantContains(t, clone.Agent.Log(), "another server", "enrol")
		}
		wantDoctor(t, idle, 1, "another server")
		h.Agent.Start()
		endBootstrap()
		l.WaitRunning(m)
		wantUntouched(t, l, h)
		wantNothingRan(t, idle, busy)
	})
}

func TestCloneWithoutAUUIDTakesOnlyTheName(t *testing.T) {
	l := lab.Start(t, lab.LeaseTTL(lastingLease))
	h := l.AddHost("h")
	clone := cloneDisk(t, l, h, "clone")
	m := l.CreateMachine("m")
	l.WaitRunning(m)

	h.Agent.Stop()
	clone.Agent.Start()
	waitAddress(l, h, clone)
	h.Agent.Start()
	h.WaitLog(nameTaken, 1)

	clone.Agent.Stop()
	waitAddress(l, h, h)
	l.WaitRunning(m)
	wantUntouched(t, l, h)
	wantNothingRan(t, clone)
}

// waitAddress waits until h's Host shows the address of a server.
func waitAddress(l *lab.Lab, h, server *lab.Host) {
	l.Wait("the Host to show the address of "+server.Name, func() bool {
		shown := h.Object().Status.Addresses
		return len(shown) > 0 && shown[0] == server.IP.String()
	})
}

func TestNewBoardWithoutAGateGoesOnOnceToldSo(t *testing.T) {
	l := lab.Start(t, lab.InsecureEtcd)
	h := l.AddHost("h", ownUUID)
	m := l.CreateMachine("m")
	l.WaitRunning(m)

	h.Agent.Stop()
	ownUUID(h)
	note := filepath.Join(h.StateDir, "server.json")
	if refused := h.Command("run"); refused.ExitCode != 2 || !containsAll(refused.Stderr, note, "mainboard") {
		t.Fatalf("%+v", refused)
	}
	l.Must(os.Remove(note))
	h.Agent.Start()
	l.WaitCondition(h, v1alpha1.AgentConnected, v1alpha1.ReasonConnected)
	wantUntouched(t, l, h)
	l.DeleteMachine(m)
	l.WaitFree(h)
	l.WantRan(h, lab.Bootstrap, 1)
}
