package e2e

import (
	"fmt"
	"os"
	"testing"

	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

type kind string

const (
	nodeKind    kind = "Node"
	hostKind    kind = "Host"
	machineKind kind = "Machine"
)

// dead-host: a host was wiped and powered off, and the provisioner's database
// was rebuilt. Host and Machine stayed Deleting over a stale ID.
func TestDeadHost(t *testing.T) { lab.UnderEachAPI(t, deadHost) }

func deadHost(t *testing.T, api cluster.MachineAPI) {
	t.Parallel()
	for _, order := range [][3]kind{
		{nodeKind, hostKind, machineKind},
		{nodeKind, machineKind, hostKind},
		{hostKind, nodeKind, machineKind},
		{hostKind, machineKind, nodeKind},
		{machineKind, nodeKind, hostKind},
		{machineKind, hostKind, nodeKind},
	} {
		name := fmt.Sprintf("%s-%s-%s", order[0], order[1], order[2])
		t.Run(name+" in a row", func(t *testing.T) { deleteDeadHost(t, api, order, false) })
		t.Run(name+" each to its end", func(t *testing.T) { deleteDeadHost(t, api, order, true) })
	}
}

func deleteDeadHost(t *testing.T, api cluster.MachineAPI, order [3]kind, waitForEach bool) {
	l := lab.Start(t, lab.Under(api), lab.ExternalEtcd, lab.LostHostTimeout(shortLostClock))
	h := l.AddHost("dead")
	m := l.CreateMachine("stuck")
	l.WaitRunning(m)
	l.CreatePod("stranded", h) // no kubelet will finish its eviction

	h.PowerOff()
	l.Must(os.RemoveAll(h.StateDir))
	l.Etcd.Wipe()

	objects := map[kind]struct {
		remove func()
		gone   func() bool
	}{
		nodeKind:    {func() { l.DeleteNode(h) }, func() bool { return h.Node() == nil }},
		hostKind:    {func() { l.DeleteHost(h) }, func() bool { return h.Object() == nil }},
		machineKind: {func() { l.DeleteMachine(m) }, func() bool { return !m.State().Exists }},
	}
	for _, k := range order {
		objects[k].remove()
		if waitForEach {
			l.Wait("the "+string(k)+" to go", objects[k].gone)
		}
	}
	for _, k := range order {
		l.Wait("the "+string(k)+" to go", objects[k].gone)
	}
}
