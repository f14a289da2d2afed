package drivers

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/hostlease/hostlease/agent/internal/rootfs"
)

var (
	// folders hold the drivers of disks and network cards, and of the buses to them.
	// USB network cards stay out: on a server, that one leads to its BMC.
	folders = []string{
		"drivers/ata", "drivers/message/fusion", "drivers/mmc", "drivers/nvme/host", "drivers/scsi",
		"drivers/net/ethernet", "drivers/net/mdio", "drivers/net/phy",
		"drivers/char/ipmi", "drivers/pci/controller", "drivers/usb/host",
	}
	// switches are among the network cards, with more firmware than all of those.
	switches = []string{"drivers/net/ethernet/mellanox/mlxsw", "drivers/net/ethernet/marvell/prestera"}
	// others are the rest, with the file systems that an image is checked through.
	others = []string{
		"bonding", "8021q", "usb_storage", "uas", "mtip32xx",
		"virtio_pci", "virtio_mmio", "virtio_blk", "virtio_net", "vmxnet3", "hv_netvsc", "xen_blkfront", "xen_netfront",
		"efivarfs", "loop", "ext4", "xfs", "vfat", "nls_ascii", "nls_cp437", "nls_iso8859_1", "nls_utf8",
	}
)

// Kernel is what depmod wrote of one kernel's modules.
type Kernel struct {
	all     Index
	useful  []string
	builtIn []string
}

// Read reads the folder of a kernel's modules.
func Read(tree rootfs.FS, folder string) (Kernel, error) {
	texts := map[string]string{}
	for _, kind := range []string{"dep", "alias", "softdep", "order", "builtin"} {
		text, err := tree.Read(path.Join(folder, "modules."+kind))
		if err != nil && (kind == "dep" || kind == "alias") {
			return Kernel{}, fmt.Errorf("%w; install the package kmod, and run 'depmod %s'", err, path.Base(folder))
		}
		texts[kind] = string(text)
	}
	k := Kernel{all: parse(texts["dep"], texts["alias"], texts["softdep"]), useful: slices.Clone(others)}
	// modules.order still has the place of a driver that a vendor's has replaced.
	for file := range strings.FieldsSeq(texts["order"] + "\n" + texts["dep"]) {
		if in := path.Dir(strings.TrimPrefix(file, "kernel/")); rootfs.WithinAny(in, folders) && !rootfs.WithinAny(in, switches) {
			k.useful = append(k.useful, nameOf(file))
		}
	}
	for file := range strings.FieldsSeq(texts["builtin"]) {
		k.builtIn = append(k.builtIn, nameOf(file))
	}
	return k, nil
}

func parse(dep, alias, softdep string) Index {
	x := Index{}
	for line := range strings.Lines(dep) {
		if file, needs, ok := strings.Cut(line, ":"); ok {
			module := &Module{File: file}
			for need := range strings.FieldsSeq(needs) {
				module.Needs = append(module.Needs, nameOf(need))
			}
			x[nameOf(file)] = module
		}
	}
	for line := range strings.Lines(alias) {
		if words := strings.Fields(line); len(words) == 3 && words[0] == "alias" && x[words[2]] != nil {
			x[words[2]].Aliases = append(x[words[2]].Aliases, words[1])
		}
	}
	for line := range strings.Lines(softdep) {
		if words := strings.Fields(line); len(words) > 2 && words[0] == "softdep" && x[words[1]] != nil {
			before, after, _ := strings.Cut(strings.Join(words[2:], " "), "post:")
			module := x[words[1]]
			module.Before = append(module.Before, strings.Fields(strings.TrimPrefix(before, "pre:"))...)
			module.After = append(module.After, strings.Fields(after)...)
		}
	}
	return x
}

// Has reports whether the kernel has a driver, as a module or built in.
func (k Kernel) Has(name string) bool { return k.all[name] != nil || slices.Contains(k.builtIn, name) }

// Pick returns the modules that an installation may need, with all that those need.
func (k Kernel) Pick() Index {
	picked := Index{}
	for rest := slices.Clone(k.useful); len(rest) > 0; rest = rest[1:] {
		module := k.all[rest[0]]
		if module == nil || picked[rest[0]] != nil {
			continue
		}
		picked[rest[0]] = module
		rest = append(rest, module.Needs...)
		for _, want := range slices.Concat(module.Before, module.After) {
			rest = append(rest, k.all.Find(want)...)
		}
	}
	return picked
}
