package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/cloudconfig"
	"github.com/hostlease/hostlease/agent/internal/cleaning/cleanup"
	"github.com/hostlease/hostlease/agent/internal/rootfs"
	"github.com/hostlease/hostlease/agent/internal/system/proc"
)

const fstab = "/etc/fstab"

// neverHidden are the folders that the host and the agent need until the release.
var neverHidden = []string{"/boot", "/dev", "/etc/hostlease", "/proc", "/run/systemd", "/sys", "/usr/bin", "/usr/lib", "/usr/sbin", "/var/log"}

// tagFolders are where udev links to a device by what is on it.
var tagFolders = map[string]string{"LABEL": "by-label", "UUID": "by-uuid", "PARTLABEL": "by-partlabel", "PARTUUID": "by-partuuid"}

// tagOf returns a source as blkid searches for it, or "" if it names a device or no disk.
func tagOf(source string) string {
	for tag, folder := range tagFolders {
		if value, ok := strings.CutPrefix(source, "/dev/disk/"+folder+"/"); ok {
			return tag + "=" + value
		} else if strings.HasPrefix(source, tag+"=") {
			return strings.ReplaceAll(source, `\040`, " ")
		}
	}
	return ""
}

func (w *work) checkMounts(ctx context.Context) error {
	for _, m := range w.Mounts {
		if err := w.checkMount(ctx, m); err != nil {
			return fmt.Errorf("%s: %w", m.Key, err)
		}
	}
	return nil
}

func (w *work) checkMount(ctx context.Context, m cloudconfig.Mount) error {
	point := w.leadsTo(m.Point)
	for _, folder := range append([]string{w.task.StateDir}, neverHidden...) {
		if rootfs.Within(w.leadsTo(folder), point) {
			return fmt.Errorf("a mount at %s would hide %s from the running system; choose a folder further down, or give the Machine an image", m.Point, folder)
		}
	}
	if i := slices.IndexFunc(cleanup.CleanablePaths(), func(path string) bool { return rootfs.Within(w.leadsTo(path), point) }); i >= 0 && !w.isTenants(m) {
		return fmt.Errorf("a release would empty %s, and %s may hold data of others; mount a disk of clean.wipeDisks there, or a folder of one", cleanup.CleanablePaths()[i], m.Source)
	}
	var devices []string
	if tag := tagOf(m.Source); tag != "" {
		if err := w.tree.System.Do(func() error {
			found, err := blkid(ctx, "--cache-file=/dev/null", "--output=device", "--match-token", tag)
			devices = strings.Fields(found)
			return err
		}); err != nil {
			return err
		}
	} else if onDisk(m) {
		devices = []string{m.Source}
	}
	for _, device := range devices {
		if _, err := w.volumeOf(device); err != nil {
			return err
		}
	}
	return nil
}

func onDisk(m cloudconfig.Mount) bool {
	return tagOf(m.Source) != "" || strings.HasPrefix(m.Source, "/dev/")
}

// isTenants reports whether all that a mount shows is on the disks that the data may use, or in memory.
func (w *work) isTenants(m cloudconfig.Mount) bool {
	return onDisk(m) || m.Type == "tmpfs" || slices.ContainsFunc(w.Mounts, func(disk cloudconfig.Mount) bool {
		return onDisk(disk) && strings.HasPrefix(m.Source, "/") && rootfs.Within(w.leadsTo(m.Source), w.leadsTo(disk.Point))
	})
}

func (w *work) mountAll(ctx context.Context) error {
	for _, m := range w.Mounts {
		if err := w.mount(ctx, m); err != nil {
			return fmt.Errorf("%s: %w", m.Key, err)
		}
	}
	if len(w.Mounts) == 0 {
		return nil
	}
	return w.tree.System.Systemd().Reload(ctx)
}

func (w *work) mount(ctx context.Context, m cloudconfig.Mount) error {
	// Its label may be new.
	if err := w.checkMount(ctx, m); err != nil {
		return err
	}
	point, err := w.tree.Resolve(m.Point)
	if err != nil {
		return err
	}
	if mounted, _ := mountinfo.Mounted(w.tree.OnDisk(point)); mounted || w.inFstab(point) { // it need not exist
		return fmt.Errorf("the host already has a mount at %s; choose another folder, or remove this entry", m.Point)
	}
	if v, err := w.volumeOf(m.Source); err == nil && tagOf(m.Source) == "" {
		if partitions, _ := partitionsOf(w.tree.Name() + v.disk); v.partition == 0 && partitions[1] != "" { // as in cloud-init; mount reports a missing disk
			v.partition = 1
		}
		// The kernel's names shift from boot to boot.
		if m.Source = v.disk; v.partition != 0 {
			m.Source += fmt.Sprint("-part", v.partition)
		}
	}
	if err := w.record.Folder(point); err != nil {
		return err
	}
	kept := rootfs.Attributes{UID: rootfs.Unchanged, GID: rootfs.Unchanged}
	if !w.tree.Has(fstab) {
		kept = ofRoot(0o644)
	}
	line, err := w.lines(m.Key, fstab, strings.Join([]string{m.Source, m.Point, m.Type, m.Options + ",comment=hostlease", m.Dump, m.Pass}, "\t")+"\n", kept, ofRoot(0o755))
	if err == nil {
		err = w.note(line)
	}
	if err != nil {
		return err
	}
	w.record.Mount(point)
	if err := w.record.Save(); err != nil {
		return err
	}
	if err := errors.Join(w.tree.MakeFolders(point, ofRoot(0o755)), w.put(line)); err != nil {
		return err
	}
	return w.tree.System.Do(func() error { return mountNow(ctx, m, point) })
}

func mountNow(ctx context.Context, m cloudconfig.Mount, point rootfs.Name) error {
	options := strings.Split(m.Options, ",")
	if slices.Contains(options, "noauto") {
		return nil
	}
	// With nofail, mount says nothing of a device that is missing.
	options = slices.DeleteFunc(options, func(option string) bool { return option == "nofail" })
	// A runtime that went on would keep its hidden database, and lose its layers.
	return cleanup.WithoutRuntimeOn(ctx, point.Path(), func() error {
		return proc.Run(ctx, "", "mount", "--types", m.Type, "--options", strings.Join(append(options, "defaults"), ","),
			"--source", strings.ReplaceAll(m.Source, `\040`, " "), "--target", point.Path())
	})
}

func (w *work) inFstab(point rootfs.Name) bool {
	table, _ := w.tree.Read(fstab) // adding to it reports that
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0][0] != '#' && w.leadsTo(fields[1]) == point.Path() {
			return true
		}
	}
	return false
}
