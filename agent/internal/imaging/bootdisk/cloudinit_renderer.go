package bootdisk

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path"

	"github.com/hostlease/hostlease/agent/internal/imaging/netconfig"
)

// defaultRenderers is the order in which cloud-init tries them.
var defaultRenderers = []string{"eni", "sysconfig", "netplan", "network-manager", "networkd"}

// findRenderer returns the network manager for which the image's cloud-init writes.
func (l Layout) findRenderer(ctx context.Context, raw *os.File) (found netconfig.Renderer) {
	table, ok := parseTable(raw, l.SectorBytes)
	if !ok {
		return netconfig.UnknownRenderer
	}
	for _, p := range table.partitions() {
		if volume, ok := probe(raw, p.Range); ok {
			// What cannot be mounted says nothing either way.
			_ = volume.mounted(ctx, readOnly, func(root *os.Root) error {
				found = cmp.Or(found, rendererOf(root.FS()))
				return nil
			})
		}
	}
	return found
}

// rendererOf makes cloud-init's choice: the first in its list that the system has.
func rendererOf(volume fs.FS) netconfig.Renderer {
	folders := cloudFolders(volume)
	if len(folders) == 0 {
		return netconfig.UnknownRenderer
	}
	order := defaultRenderers
	if list, _ := setting(volume, folders[0], "system_info", "network", "renderers"); list != nil {
		order = words(list)
	}
	has := func(names ...string) bool {
		for _, name := range names {
			if _, err := fs.Lstat(volume, path.Join(folders[0], "../..", name)); err == nil {
				return true
			}
		}
		return false
	}
	unit, _ := fs.ReadLink(volume, path.Join(folders[0], "../systemd/system/NetworkManager.service")) // only a masked one is a link
	managed := unit != os.DevNull && has("usr/bin/nmcli") && has("etc/systemd/system/multi-user.target.wants/NetworkManager.service")
	redHat := has("etc/sysconfig/network-scripts")
	for _, name := range order {
		switch {
		case name == "eni" && has("sbin/ifquery", "usr/sbin/ifquery") && has("etc/network/interfaces"):
			return netconfig.Ifupdown
		case name == "sysconfig" && redHat && managed, name == "network-manager" && managed:
			return netconfig.NetworkManager
		case name == "sysconfig" && has("etc/sysconfig/network-scripts/network-functions", "etc/sysconfig/network/config"):
			return netconfig.Ifcfg
		case name == "netplan" && has("sbin/netplan", "usr/sbin/netplan"):
			return netconfig.Netplan
		case name == "networkd":
			return netconfig.Networkd
		}
	}
	return netconfig.UnknownRenderer
}
