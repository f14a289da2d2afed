// Package system stands for "this machine, or a test root".
//
// A test root is a folder that plays a host's files. It has no units, processes,
// mounts or addresses, and nothing else is done for it. Whatever changes more than
// files must go through a [System], which alone tells the two apart.
package system

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/sys/mountinfo"
	"github.com/vishvananda/netlink"

	"github.com/hostlease/hostlease/agent/internal/system/network"
	"github.com/hostlease/hostlease/agent/internal/system/proc"
	"github.com/hostlease/hostlease/systemd"
)

// System is the host that the agent manages.
type System interface {
	// Root returns the folder of its files, with no symbolic link in the path.
	Root() (string, error)
	Systemd() systemd.Manager
	// HasUnits says that a unit file or a scope has any effect.
	HasUnits() bool
	Processes() ([]proc.Process, error)
	// Mounts are in the order of mounting.
	Mounts() ([]*mountinfo.Info, error)
	Addresses() ([]netlink.Addr, error)
	// Do runs work that needs the machine itself: its kernel, disks, users or programs.
	Do(work func() error) error
}

// At returns the system whose files are under root.
func At(root string) System {
	if root == "/" {
		return machine{}
	}
	return testRoot(root)
}

// Pick is for what a test root has in another form, such as a file for a disk.
func Pick[T any](s System, onMachine, underTestRoot T) T {
	if s == (machine{}) {
		return onMachine
	}
	return underTestRoot
}

type machine struct{}

func (machine) Root() (string, error)              { return "/", nil }
func (machine) Systemd() systemd.Manager           { return systemd.Local }
func (machine) HasUnits() bool                     { return true }
func (machine) Processes() ([]proc.Process, error) { return proc.All() }
func (machine) Mounts() ([]*mountinfo.Info, error) { return MountTable() }
func (machine) Addresses() ([]netlink.Addr, error) { return network.Addresses() }
func (machine) Do(work func() error) error         { return work() }

type testRoot string

func (r testRoot) Root() (string, error) {
	folder, err := filepath.EvalSymlinks(string(r))
	if folder == "/" {
		return "", fmt.Errorf("the test root %s has come to lead to /", r)
	}
	return folder, err
}

func (testRoot) Systemd() systemd.Manager           { return systemd.Manager{} }
func (testRoot) HasUnits() bool                     { return false }
func (testRoot) Processes() ([]proc.Process, error) { return nil, nil }
func (testRoot) Mounts() ([]*mountinfo.Info, error) { return nil, nil }
func (testRoot) Addresses() ([]netlink.Addr, error) { return nil, nil }
func (testRoot) Do(func() error) error              { return nil }

// MountTable is the kernel's. It also has the mounts inside a test root, and bind
// mounts, which keep their device number.
func MountTable() ([]*mountinfo.Info, error) {
	mounts, err := mountinfo.GetMounts(nil)
	if err != nil {
		return nil, fmt.Errorf("list mounts: %w", err)
	}
	return mounts, nil
}

// BootID returns the kernel's ID of this boot.
func BootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id)), err
}
