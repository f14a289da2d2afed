package reinstall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/moby/sys/mountinfo"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/erase"
	"github.com/hostlease/hostlease/agent/internal/rootfs"
	"github.com/hostlease/hostlease/agent/internal/system"
	"github.com/hostlease/hostlease/agent/internal/system/sysfs"
)

const retireTask task = "hostlease-erase-system"

// CheckRetire returns why Retire would refuse now.
func (t Target) CheckRetire() error {
	_, err := t.disksToRetire()
	return err
}

func (t Target) disksToRetire() (disks, error) {
	found, err := t.findDisks()
	if err != nil {
		return nil, err
	}
	return found, t.config.System().Do(func() error { return cmp.Or(t.checkSystem(), found.checkClaims(), t.checkHoldSecrets(found)) })
}

// checkHoldSecrets refuses an erase that would leave a key or a password behind.
func (t Target) checkHoldSecrets(found disks) error {
	mounts, err := system.MountTable()
	if err != nil {
		return err
	}
	files := slices.DeleteFunc(t.config.Files(), func(f config.NamedFile) bool { return f.Program })
	erased, all := found.stack(), sysfs.Glob("/sys/class/block/*")
	for _, f := range append(files, config.NamedFile{Key: "stateDir", Path: t.config.StateDir}) {
		path, err := filepath.EvalSymlinks(f.Path)
		if err != nil {
			continue // it holds nothing
		}
		var holder *mountinfo.Info
		for _, m := range mounts {
			if rootfs.Within(path, m.Mountpoint) && (holder == nil || len(m.Mountpoint) >= len(holder.Mountpoint)) {
				holder = m
			}
		}
		backs := func(b sysfs.Device) bool { return holder != nil && b.Backs(holder) }
		if slices.ContainsFunc(all, backs) && !slices.ContainsFunc(erased, backs) {
			return fmt.Errorf("%s %s is on %s, which would not be erased; add that disk to image.wipeDisks", f.Key, f.Path, holder.Source)
		}
	}
	return nil
}

// Retire has the host erase image.disk and image.wipeDisks at the end of a
// shutdown, and power off. It returns only if that cannot begin, or if ctx ends.
func (t Target) Retire(ctx context.Context) error {
	found, err := t.disksToRetire()
	if err != nil {
		return err
	}
	p := plan{Version: planVersion, Disk: found[0], Others: found[1:], Erase: config.SecureErase}
	return system.Pick(t.config.System(), t.retireAtShutdown, retireFiles)(ctx, p)
}

func (t Target) retireAtShutdown(ctx context.Context, p plan) error {
	if err := t.makeStaging(ownMemory); err != nil {
		return err
	}
	if err := cmp.Or(os.WriteFile(t.staged(planFile), p.encode(), 0o600), ctx.Err()); err != nil {
		return err
	}
	return t.medium.install(ctx, t, p)
}

// retireFiles erases at once, and then waits as if the host were off.
func retireFiles(ctx context.Context, p plan) error {
	if err := p.eraseSecurely(func() {}); err != nil {
		return err
	}
	slog.Info("The test root's system disks are erased")
	<-ctx.Done()
	return ctx.Err()
}

// retires says that the plan has no image.
func (p plan) retires() bool { return p.Erase == config.SecureErase }

// retire is PID 1's part, and returns the verb that ends the shutdown. Only a verified
// erase powers the server off, since that is all that anybody can see of it.
func retire(progress heartbeat) (verb string) {
	err := freeTask.run(freeLimit, progress)
	if err == nil {
		say("erasing the system disks, which may take hours; do not cut the power")
		err = retireTask.run(stallLimit, progress)
	}
	if err != nil {
		say("the system disks are NOT erased: %v", err)
		_ = firmware.LeaveNote(err.Error()) // a BIOS keeps none
		return "reboot"
	}
	say("the system disks are erased; powering off")
	return "poweroff"
}

func (p plan) eraseSecurely(progress func()) error {
	files, err := p.disks().open()
	if err != nil {
		return err
	}
	erased, err := erase.Disks(context.Background(), files, progress)
	for _, d := range erased { // a task's standard output is the cause of its failure
		fmt.Fprintf(os.Stderr, "hostlease: erased %s by %s in %s\n", d.Name, d.Method, d.Duration.Round(time.Second))
	}
	return errors.Join(err, closeAll(files))
}
