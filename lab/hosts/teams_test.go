//go:build hosts

package hosts

import (
	"strings"
	"testing"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/nspawn"
)

func TestAKeptDiskIsWipedBeforeAnotherTeamGetsIt(t *testing.T) {
	c := lab.Apart(t)
	c.Address = nspawn.Gateway // for the gate alone: no kubelet joins
	l := lab.New(t, c, "fleet", lab.ServeTeams, lab.NoCluster)
	first, second := l.AddTeam("team-first"), l.AddTeam("team-second")
	for _, team := range []*lab.Team{first, second} {
		team.Grant(v1alpha1.HostGrantSpec{InPlaceReuse: true})
		team.CreateCluster()
	}
	disk := newLoopDisk(t, l)
	s := l.AddServer("passed-on", disk.as("data"), lab.AgentConfig("clean: {wipeDisks: [/dev/disk/by-id/data]}"))
	// The bootstrap is the first that a team runs on its host.
	looking := lab.Script("#!/bin/sh\nblkid --probe --match-tag LABEL --output value /dev/disk/by-id/data >/run/found\necho end >>/run/found\n")
	wantFound := func(m *lab.Machine, want string) {
		t.Helper()
		l.WaitProvisioned(m, s.Host)
		if got := s.Run("cat /run/found; rm /run/found"); got != want {
			t.Errorf("Machine %s found %q on the disk, want %q", m.Name, got, want)
		}
	}

	kept := first.CreatePool("db", 1, looking, lab.HostReuse)
	wantFound(l.WaitSize(kept, 1)[0], "tenant-data\nend")
	kept.Scale(0)
	l.WaitCondition(s, v1alpha1.DataKept, v1alpha1.ReasonKeptForPool)

	heir := l.WaitSize(second.CreatePool("db", 1, looking, lab.HostReuse), 1)[0]
	l.Wait("the other team's pool to be refused", func() bool {
		return strings.Contains(heir.Condition(v1alpha1.Provisioned).Message, "1 KeptForAnotherPool")
	})
	if !disk.hasData(l) {
		t.Fatal("the disk was not kept for its pool")
	}

	coordinator(t, l, "host", "clean", s.Name)
	if wantFound(heir, "end"); disk.hasData(l) {
		t.Error("the other team has the disk with its file system")
	}
}
