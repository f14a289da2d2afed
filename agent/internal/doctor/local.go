package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/cleaning/cleanup"
	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/decide"
	"github.com/hostlease/hostlease/agent/internal/imaging/firstboot"
	"github.com/hostlease/hostlease/agent/internal/imaging/reinstall"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/agent/internal/origin"
	"github.com/hostlease/hostlease/lease"
)

func checkConfig(_ context.Context, c *config.Config) (Verdict, string) {
	if err := c.CheckHooks(); err != nil {
		return Failed, err.Error()
	}
	return OK, "valid, for host " + c.Name
}

func checkState(_ context.Context, c *config.Config) (Verdict, string) {
	// The agent makes the folder, so before its first start the parent counts.
	dir := c.StateDir
	for errors.Is(unix.Access(dir, unix.F_OK), fs.ErrNotExist) {
		dir = filepath.Dir(dir)
	}
	var disk unix.Statfs_t
	if err := errors.Join(unix.Access(dir, unix.W_OK), unix.Statfs(dir, &disk)); err != nil {
		return Failed, fmt.Sprintf("%s cannot be written: %v; run as root, or set stateDir to a writable folder", dir, err)
	}
	if disk.Flags&unix.ST_NOEXEC != 0 {
		return Failed, dir + " is mounted noexec, so no bootstrap script can run; set stateDir to a folder elsewhere"
	}
	if disk.Bavail == 0 {
		return Failed, dir + " is full; free some space"
	}
	if err := origin.Check(c); err != nil {
		return Failed, err.Error()
	}
	if _, err := journal.In(c.StateDir).Load(); err != nil && !errors.Is(err, journal.ErrAbsent) {
		return Failed, fmt.Sprintf("%v; put a good copy back, or run 'hostlease-coordinator host clean %s'", err, c.Name)
	}
	return OK, c.StateDir + " is writable"
}

func checkClock(context.Context, *config.Config) (Verdict, string) {
	if state, err := unix.Adjtimex(&unix.Timex{}); err != nil || state == unix.TIME_ERROR {
		return Warning, "the clock is not synchronised, and certificates and one-shot orders go by it; run 'timedatectl set-ntp true', or start chrony"
	}
	return OK, "synchronised"
}

// slowErase leaves half of a MachineHealthCheck's default wait for the boot.
const slowErase = 5 * time.Minute

func checkImage(_ context.Context, c *config.Config) (Verdict, string) {
	var only string
	if firstboot.Imaged(c) {
		only = "; this host " + decide.ImageOnly
	}
	switch {
	case c.Image.Disk == "" && only != "":
		return Failed, "set image.disk" + only
	case c.Image.Disk == "":
		return OK, "image.disk is not set, so this host takes no image"
	}
	room, err := reinstall.For(c).Room()
	if err != nil {
		return Failed, err.Error()
	}
	text := fmt.Sprintf("%s takes an image of up to %d MiB, with up to %d MiB that are not zeros%s", c.Image.Disk, room.DiskBytes>>20, room.MemoryBytes>>20, only)
	if len(c.Image.WipeDisks) > 0 {
		text += "; a reinstall also erases " + strings.Join(c.Image.WipeDisks, " and ")
	}
	if c.Image.Erase == config.QuickErase {
		return Warning, text + "; image.erase is quick, so the next Machine can find old data"
	}
	if takes := time.Duration(room.EraseSeconds) * time.Second; takes > slowErase {
		return Warning, fmt.Sprintf("%s; erasing may take %.0f minutes, so under Cluster API add twice that to a MachineHealthCheck's nodeStartupTimeoutSeconds", text, takes.Minutes())
	}
	return OK, text
}

func needNoTools(context.Context, *config.Config) (Verdict, string) {
	return OK, "not needed under a test root"
}

func checkTools(context.Context, *config.Config) (Verdict, string) {
	installed := func(name string) bool {
		_, err := exec.LookPath(name)
		return err == nil
	}
	if _, err := os.Stat("/run/systemd/system"); err != nil {
		return Failed, "systemd does not run this host, so the agent cannot stop its kubelet; use a distribution that boots with systemd"
	}
	var missing []string
	for _, choices := range [][]string{{"kubelet"}, {"kubeadm"}, {"containerd", "crio"}} {
		if !slices.ContainsFunc(choices, installed) {
			missing = append(missing, strings.Join(choices, " or "))
		}
	}
	if len(missing) > 0 {
		return Warning, "not on PATH: " + strings.Join(missing, ", ") + "; install them, or have hooks.provision or the bootstrap data do so"
	}
	return OK, "systemd, kubelet, kubeadm and a container runtime are there"
}

func checkCleaning(_ context.Context, c *config.Config) (Verdict, string) {
	const fine = "no link or mount stands in its way"
	if _, err := os.Stat(c.Root); os.IsNotExist(err) { // the agent makes a test root
		return OK, fine
	}
	// A bound host has its tenant's mounts, which cleaning undoes.
	state, _ := journal.In(c.StateDir).Load() // the check of the state reports that
	h, err := cleanup.New(c.Root, c.Clean.KeepPaths)
	if err == nil {
		err = h.CheckLayout(c.Hooks.Provision != "", c.Hooks.Deprovision != "" || state.Job.Phase != journal.Free || len(h.Evidence()) > 0)
	}
	if err != nil {
		return Failed, lease.Printable(err.Error())
	}
	absent := slices.DeleteFunc(slices.Clone(c.Clean.KeepPaths), func(path string) bool {
		_, err := os.Lstat(filepath.Join(c.Root, path))
		return !os.IsNotExist(err)
	})
	if len(absent) > 0 {
		return Warning, fmt.Sprintf("clean.keepPaths lists %q, which the host does not have; check the spelling, unless a tenant will make it", absent)
	}
	return OK, fine
}
