package firstboot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/moby/sys/mountinfo"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/durable"
	"github.com/hostlease/hostlease/agent/internal/rootfs"
	"github.com/hostlease/hostlease/lease"
)

const cloudInitDisabled = "/etc/cloud/cloud-init.disabled"

// cloudUnits has the last stage first, since the end of one starts the next.
var cloudUnits = []string{"cloud-final.service", "cloud-config.service", "cloud-init.service", "cloud-init-network.service", "cloud-init-main.service"}

// The places where a first boot leaves the bootstrap data, or what it printed.
var (
	cloudInitCopies = []string{cloudFolder, runFolder, "/run/kubeadm", outputLog, "/var/log/cloud-init.log", environmentPath}
	ignitionCopies  = []string{"/run/ignition.json", "/boot/ignition/config.ign"}
)

// Forget ends the first boot of a system that an agent installed, for good,
// and removes its copies of the data. On any other host it does nothing.
func Forget(ctx context.Context, c *config.Config) error {
	m, err := readMarker(c)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("read %s: %w; remove it to clean without removing the first boot's data", markerPath(c), err)
	}
	_, err = m.forget(ctx, c, endCloudInit, cloudInitCopies)
	return err
}

// forget ends the marker's first boot. If that is cloud-init's, it does so by end, and removes cloudCopies.
// ended says that nothing reads the data any more, even if a copy stays.
func (m marker) forget(ctx context.Context, c *config.Config, end func(context.Context, rootfs.FS) error, cloudCopies []string) (ended bool, _ error) {
	root, err := rootfs.Open(c.System())
	if err != nil {
		return false, err
	}
	defer root.Close()
	copies := ignitionCopies
	if m.Format != lease.Ignition {
		copies = cloudCopies
		if err := end(ctx, root); err != nil {
			return false, fmt.Errorf("end cloud-init: %w", err)
		}
	}
	for _, unit := range m.Units {
		err = cmp.Or(err, c.System().Systemd().Kill(ctx, unit), c.System().Systemd().DisableAndStop(ctx, unit))
	}
	return true, cmp.Or(err, removeCopies(c, root, copies))
}

func removeCopies(c *config.Config, root rootfs.FS, copies []string) (err error) {
	for _, path := range copies {
		if slices.ContainsFunc(c.Clean.KeepPaths, func(kept string) bool { return rootfs.Within(path, kept) || rootfs.Within(kept, path) }) {
			continue
		}
		if failed := remove(root, path); failed != nil {
			err = cmp.Or(err, fmt.Errorf("remove the first boot's %s: %w", path, failed))
		}
	}
	return err
}

// disableCloudInit leaves the network and the hostname as cloud-init wrote them.
// Without its drive, it would take the next boot for a new instance's.
func disableCloudInit(root rootfs.FS) error {
	name, err := root.Resolve(cloudInitDisabled)
	if err == nil {
		err = root.MkdirAll(string(name.Parent()), 0o755)
	}
	if err == nil {
		err = durable.WriteFile(root.OnDisk(name), nil, 0o644)
	}
	return err
}

func endCloudInit(ctx context.Context, root rootfs.FS) error {
	err := disableCloudInit(root)
	for _, unit := range cloudUnits {
		if err == nil {
			err = root.System.Systemd().Kill(ctx, unit)
		}
	}
	return err
}

// remove follows no link at the end of path, and enters no mount.
func remove(root rootfs.FS, path string) error {
	folder, base := filepath.Split(path)
	parent, err := root.Resolve(folder)
	if err != nil {
		return err
	}
	name := rootfs.Name(filepath.Join(string(parent), base))
	// A read-only disk refuses to remove even what is not there.
	if _, err := root.Lstat(string(name)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(root.OnDisk(name)))
	if err != nil {
		return err
	}
	if len(mounts) > 0 {
		return fmt.Errorf("%s is a mount point; unmount it, or add it to clean.keepPaths", mounts[0].Mountpoint)
	}
	return root.RemoveAll(string(name))
}
