//go:build hosts

package hosts

import (
	"testing"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

func TestRollingUpdateKeepsTheDisks(t *testing.T) {
	l := lab.Start(t, lab.Under(cluster.ClusterAPI))
	disks := map[*lab.Server]loopDisk{}
	for _, name := range []string{"a", "b", "c"} {
		d := newLoopDisk(t, l)
		disks[l.AddServer(name, d.as("data"), lab.AgentConfig("clean: {wipeDisks: [/dev/disk/by-id/data]}"))] = d
	}
	pool := l.CreatePool("storage", 3, lab.Joining(), lab.HostReuse)
	for _, m := range l.WaitSize(pool, 3) {
		l.WaitRunning(m)
	}
	for s := range disks {
		s.Run("mount /dev/disk/by-id/data /mnt; hostname >/mnt/owner; umount /mnt")
	}
	rival := l.WaitSize(l.CreatePool("rival", 1, lab.Script("#!/bin/sh\n")), 1)[0]
	l.WaitCondition(rival, v1alpha1.Provisioned, v1alpha1.ReasonNoHostAvailable)

	pool.Roll()
	pool.Scale(0)
	l.WaitSize(pool, 0)
	var last *lab.Server
	for s := range disks {
		l.WaitCondition(s, v1alpha1.DataKept, v1alpha1.ReasonKeptForPool)
		if got := s.Run("mount /dev/disk/by-id/data /mnt; cat /mnt/owner; umount /mnt"); got != s.Name {
			t.Errorf("the disk of %s holds %q", s.Name, got)
		}
		last = s
	}
	if host := rival.State().Host; host != "" {
		t.Fatalf("the other pool took %s", host)
	}

	coordinator(t, l, "host", "clean", last.Name)
	l.WaitProvisioned(rival, last.Host)
	for s, d := range disks {
		if d.hasData(l) != (s != last) {
			t.Errorf("after the cleaning of %s, the disk of %s has data: %t", last.Name, s.Name, d.hasData(l))
		}
	}
}
