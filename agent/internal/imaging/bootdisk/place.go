package bootdisk

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/hostlease/hostlease/agent/internal/imaging/image"
	"github.com/hostlease/hostlease/lease"
)

// findPlace returns the boot partition that takes Ignition's config, or nothing
// if a config drive serves. An image that ignored its data would come up
// without an agent, so it is refused where its file systems show that.
func findPlace(ctx context.Context, raw *os.File, table table, format lease.Format) (boot image.Range, _ error) {
	var system, cloudInit, ignition bool
	var driveIgnored error
	for _, p := range table.partitions() {
		if p.Name == driveName || p.Name == driveLabel {
			return boot, errors.New("the image has a config drive already; use one that has never been booted")
		}
		if p.Name == "USR-A" {
			return boot, errors.New("the image is Flatcar's, whose /usr/local cannot take the agent; use another")
		}
		volume, ok := probe(raw, p.Range)
		if !ok {
			if p.ESP != nil || p.ExtendedBoot {
				driveIgnored = cmp.Or(driveIgnored, checkFATArguments(raw, p.Range))
			}
			continue
		}
		if volume.kind == ext4 && volume.label == "boot" && format == lease.Ignition {
			boot = volume.Range
		}
		// What cannot be mounted says nothing either way.
		_ = volume.mounted(ctx, readOnly, func(root *os.Root) error {
			has := func(pattern string) bool {
				found, _ := fs.Glob(root.FS(), pattern) // the patterns are good
				return len(found) > 0
			}
			system = system || has("etc/os-releas[e]")
			cloudInit = cloudInit || has("etc/cloud/cloud.cfg*") || has("ostree/deploy/*/deploy/*/etc/cloud/cloud.cfg*")
			ignition = ignition || has("ignition.firstboot") || has("usr/lib/dracut/modules.d/*ignition*")
			driveIgnored = cmp.Or(driveIgnored, checkCloudInit(root.FS()))
			return nil
		})
	}
	switch {
	case format == lease.Ignition && system && !ignition:
		return boot, errors.New("the bootstrap data is for Ignition, which the image does not have; use an image such as RHCOS, or a cloud-config")
	case format != lease.Ignition && (system || ignition) && !cloudInit:
		return boot, errors.New("the bootstrap data is for cloud-init, which the image does not have; use a cloud image, or Ignition data for an image with Ignition")
	case format != lease.Ignition:
		return boot, driveIgnored
	}
	return boot, nil
}
