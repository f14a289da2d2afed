package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

func TestCoordinatorRestartsWithAnEmptyDataFolder(t *testing.T) {
	const ttl = 15 * time.Second // the agent's default
	l, running, m := oneRunning(t, lab.LeaseTTL(ttl))
	busy := l.AddHost("busy")
	resume := busy.Stall(lab.Bootstrap)
	halfway := l.CreateMachine("halfway")
	l.WaitStep(busy, lab.Bootstrap)
	idle := l.AddHost("idle")
	connections := map[*lab.Host]int{}
	for _, h := range l.Hosts() {
		connections[h] = strings.Count(h.Agent.Log(), connectedLine)
	}
	before := len(l.Coordinator.Log())

	l.Coordinator.Replace()
	ready := time.Now()
	for h, n := range connections {
		h.WaitLog(connectedLine, n+1)
		l.WaitCondition(h, v1alpha1.AgentConnected, v1alpha1.ReasonConnected)
	}
	took := time.Since(ready)
	if t.Logf("all hosts were back after %s", took); took > 2*ttl {
		t.Errorf("that is more than two lease TTLs of %s", ttl)
	}

	resume()
	l.WaitProvisioned(halfway, busy)
	l.WaitProvisioned(l.CreateMachine("new"), idle)
	for line := range strings.Lines(l.Coordinator.Log()[before:]) {
		if strings.Contains(line, "SendOrder") && !strings.Contains(line, idle.Name) {
			t.Errorf("an order was repeated: %s", line)
		}
	}
	for _, h := range l.Hosts() {
		if n := strings.Count(h.Agent.Log(), "Took an order"); n != 1 {
			t.Errorf("%s took %d orders, want 1", h.Name, n)
		}
	}
	l.WaitRunning(m)
	wantUntouched(t, l, running)
}

func TestScaleUpOutlivesAnEtcdMemberAndTheLeader(t *testing.T) {
	const fleet = 3
	l := lab.Start(t, lab.ThreeMemberEtcd, lab.LeaderElection)
	for i := range fleet {
		l.AddHost(fmt.Sprint("h", i))
	}
	l.AddCoordinator() // the first one leads by now, and has the agents' connections
	pool := l.CreatePool("workers", 1)
	l.WaitRunning(l.WaitSize(pool, 1)[0])

	// Both die between a Machine's commit and its Host's binding.
	member := l.EtcdCluster.Leader()
	trap := l.Coordinator.Proxy.After(1, lab.CommitWrite.Containing(v1alpha1.HostAnnotation), func() {
		member.Kill()
		l.Coordinator.Kill()
	})
	pool.Scale(fleet)
	l.WaitSprung(trap)
	tenants := map[*lab.Host]*lab.Machine{}
	for _, m := range l.WaitSize(pool, fleet) {
		tenants[l.WaitRunning(m)] = m
	}
	if len(tenants) != fleet {
		t.Fatalf("%d Machines run on %d hosts", fleet, len(tenants))
	}
	for h := range tenants {
		wantUntouched(t, l, h)
	}

	pool.Scale(0)
	for h, m := range tenants {
		l.WaitGoneAfterNode(m, h)
		l.WaitFree(h)
		if ran := stepsFor(m, h); !slices.Equal(ran, wholeLife) {
			t.Errorf("%s ran %v, want %v", h.Name, ran, wholeLife)
		}
	}
}
