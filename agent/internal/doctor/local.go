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

	"github.com/hostlease/hostlease/agent/internal/clock"
	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/decide"
	"github.com/hostlease/hostlease/agent/internal/imaging/firstboot"
	"github.com/hostlease/hostlease/agent/internal/imaging/reinstall"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/agent/internal/origin"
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

func checkCredentials(_ context.Context, c *config.Config) (Verdict, string) {
	credentials, err := c.TLS()
	if err != nil {
		return Failed, err.Error()
	}
	verdict, detail := Warning, "etcd is reached without a certificate, so whoever can write to it can run scripts here; keep it on a private network"
	if credentials != nil && credentials.GetClientCertificate != nil {
		pair, err := credentials.GetClientCertificate(nil)
		if err != nil {
			return Failed, err.Error() + "; check etcd.certFile and etcd.keyFile"
		}
		if fault := certificateFault(c, pair.Leaf, credentials.RootCAs); fault != "" {
			return Failed, fault
		}
		verdict, detail = OK, "the certificate is valid until "+pair.Leaf.NotAfter.UTC().Format(time.RFC3339)
		if clock.Now().After(pair.Leaf.NotAfter) {
			verdict, detail = Warning, "the certificate has expired by this host's clock; the gate goes by its own"
		}
	}
	secrets := []string{c.Etcd.KeyFile, c.BMC.PasswordFile}
	for _, fenced := range c.Fence {
		secrets = append(secrets, fenced.PasswordFile)
	}
	for _, secret := range secrets {
		if info, err := os.Stat(secret); err == nil && info.Mode().Perm()&0o004 != 0 {
			return Warning, fmt.Sprintf("every user can read %s; run 'chmod 600' on it", secret)
		}
	}
	return verdict, detail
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
