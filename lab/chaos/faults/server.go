package faults

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/lab/chaos/fleet"
	"github.com/hostlease/hostlease/lab/chaos/history"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

const (
	agentProcess part = "agent"
	link         part = "link"
	stateFolder  part = "state folder"
	hooks        part = "hooks"
	wallClock    part = "clock"
)

// tooLong outlasts a lease, the Node's grace period and the lost clock in a row.
const tooLong = 12 * time.Second

var serverFaults = []kind{
	{name: "kill agent", part: agentProcess, weight: 8, longest: time.Second, onServer: killAgent},
	{name: "stop agent", part: agentProcess, weight: 6, longest: 3 * fleet.LeaseTTL, onServer: stopAgent},
	{name: "cut power", part: agentProcess, weight: 3, longest: tooLong, onServer: cutPower},
	{name: "partition agent", part: link, weight: 5, longest: 3 * fleet.LeaseTTL, onServer: partitionAgent},
	{name: "reset agent's connections", part: link, weight: 4, longest: fleet.LeaseTTL, onServer: resetAgent},
	{name: "fill state folder", part: stateFolder, weight: 5, longest: 6 * time.Second, onServer: fillState},
	{name: "make state folder read-only", part: stateFolder, weight: 5, longest: 6 * time.Second, onServer: freezeState},
	{name: "slow hook", part: hooks, weight: 5, longest: fleet.HookLimit, onServer: slowHooks},
	{name: "hang hook", part: hooks, weight: 4, longest: tooLong, onServer: hangHook},
	{name: "fail hook", part: hooks, weight: 4, longest: 2 * tooLong, onServer: failHook},
	{name: "jump clock", part: wallClock, weight: 6, longest: tooLong, onServer: jumpClock},
}

func killAgent(f *fleet.Fleet, s *fleet.Server, _ *rand.Rand) func() { return f.KeepDown(&s.Agent) }

func stopAgent(_ *fleet.Fleet, s *fleet.Server, _ *rand.Rand) func() {
	s.Agent.Pause()
	return s.Agent.Resume
}

func cutPower(f *fleet.Fleet, s *fleet.Server, _ *rand.Rand) func() {
	back := f.KeepDown(&s.Agent)
	f.Note(history.PowerCut, s.Name, "")
	s.KillWorkload()
	return back
}

func partitionAgent(_ *fleet.Fleet, s *fleet.Server, _ *rand.Rand) func() { return s.Link.Partition() }

func resetAgent(_ *fleet.Fleet, s *fleet.Server, _ *rand.Rand) func() {
	s.Link.Remove(s.Gate)
	return func() { s.Link.Add(s.Gate) }
}

func fillState(f *fleet.Fleet, s *fleet.Server, _ *rand.Rand) func() {
	ballast := filepath.Join(s.StateDir, "ballast")
	if err := os.WriteFile(ballast, make([]byte, 2*fleet.StateSize), 0o600); !errors.Is(err, syscall.ENOSPC) {
		f.T.Fatalf("fill %s: got %v, want no space left", s.StateDir, err)
	}
	return func() { f.Must(os.Remove(ballast)) }
}

// freezeState covers the folder with a read-only view, since a mount with files open for writing cannot be made so.
func freezeState(f *fleet.Fleet, s *fleet.Server, _ *rand.Rand) func() {
	view, err := unix.OpenTree(unix.AT_FDCWD, s.StateDir, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	f.Must(err)
	defer unix.Close(view)
	f.Must(unix.MountSetattr(view, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}))
	f.Must(unix.MoveMount(view, "", unix.AT_FDCWD, s.StateDir, unix.MOVE_MOUNT_F_EMPTY_PATH))
	return func() { f.Must(syscall.Unmount(s.StateDir, syscall.MNT_DETACH)) }
}

func slowHooks(_ *fleet.Fleet, s *fleet.Server, dice *rand.Rand) func() {
	up, down := s.Stall(pick(dice, lab.ProvisionHook, lab.Bootstrap, lab.KubeletStarted)), s.Stall(lab.DeprovisionHook)
	return func() {
		up()
		down()
	}
}

func hangHook(_ *fleet.Fleet, s *fleet.Server, dice *rand.Rand) func() {
	return s.Stall(pick(dice, lab.ProvisionHook, lab.DeprovisionHook))
}

func failHook(_ *fleet.Fleet, s *fleet.Server, dice *rand.Rand) func() {
	return s.Break(pick(dice, lab.ProvisionHook, lab.KubeletStarted, lab.DeprovisionHook, lab.DeprovisionHook), "a fault was injected")
}

// jumpClock goes past an order's lifetime, past a certificate's renewal, or out of its validity.
func jumpClock(_ *fleet.Fleet, s *fleet.Server, dice *rand.Rand) func() {
	const day = 24 * time.Hour
	jump := pick(dice, time.Minute, time.Hour, 300*day, 20*365*day)
	s.SkewClock(pick(dice, jump, -jump))
	return func() { s.SkewClock(0) }
}
