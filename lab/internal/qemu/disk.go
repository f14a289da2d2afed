package qemu

import (
	"context"
	_ "embed"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hostlease/hostlease/lab/internal/tools"
)

var (
	//go:embed traits.sh
	traitsScript string
	//go:embed disk.sh
	diskScript string
)

// System is a variety of Debian.
type System string

// The systems that a server starts with, and those of images.
const (
	Plain System = "plain"
	// LVM has its root on a logical volume, and dracut's shutdown unit.
	LVM System = "lvm"
	// CloudInit uses netplan, and has no loader in the place where firmware looks by default.
	CloudInit System = "cloud-init"
	// Ignition uses NetworkManager, and has a boot partition as CoreOS does.
	Ignition System = "ignition"
	// MBR is CloudInit with no GPT. It boots under a BIOS too.
	MBR System = "mbr"
	// Mirror has its root on an MD mirror of SystemDisk and MirrorDisk, which both boot. Its server has a BIOS.
	Mirror System = "mirror"
)

// Trait varies a system, mostly to be like RHEL or RHCOS.
type Trait string

// The traits of Plain, CloudInit and Ignition.
const (
	// SELinux enforces Debian's policy.
	SELinux Trait = "selinux"
	// SecureBoot starts by Debian's signed shim and GRUB. Its server trusts Microsoft's keys alone.
	SecureBoot Trait = "secure-boot"
	// Sectors4K is for a disk with logical sectors of 4096 bytes, which its server has.
	Sectors4K Trait = "4k"
	// OSTree is a deployment, in which only /etc and /var can be written.
	OSTree Trait = "ostree"
	// Containerd keeps the runtime, and has room for a kubelet.
	Containerd Trait = "containerd"
	// NoShim takes the shim from SecureBoot, which leaves a GRUB that only Debian has signed.
	NoShim Trait = "no-shim"
	// NVMe gives the server an NVMeDisk.
	NVMe Trait = "nvme"
	// Hollow has a loader and nothing to start. It is refused sooner than a whole image.
	Hollow Trait = "hollow"
)

// With returns the system with more traits.
func (s System) With(traits ...Trait) System {
	for _, trait := range traits {
		s += System(" " + trait)
	}
	return s
}

// Has reports whether the system has the trait.
func (s System) Has(trait Trait) bool {
	return slices.Contains(strings.Fields(string(s)), string(trait))
}

const shellPort = "4000"

var everySystem = map[string]string{
	"/etc/systemd/system/lab-shell.socket": "[Socket]\nListenStream=" + shellPort + "\nAccept=yes\n[Install]\nWantedBy=sockets.target\n",
	"/etc/systemd/system/lab-shell@.service": "[Unit]\nCollectMode=inactive-or-failed\n[Service]\nStandardInput=socket\nKillMode=process\n" +
		"ExecStart=sh -c 'sh -eu 2>&1 && echo " + succeeded + "'\n",
	"/etc/systemd/system/hostlease-agent.service.d/lab.conf": "[Service]\nStandardOutput=journal+console\n",
	"/etc/systemd/system-preset/99-lab.preset":               "disable *\n",
	// No other source, so that cloud-init asks no metadata address. The tree has no locales and no SSH.
	"/etc/cloud/cloud.cfg.d/lab.cfg": "datasource_list: [ConfigDrive]\nlocale: 'false'\nssh_keys: {}\n",
}

// WriteDisk makes a sparse file with the system and the files, which are by
// path; "-> target" makes a link, and what lies in a bin folder is a program.
func WriteDisk(ctx context.Context, path string, mebibytes int, system System, files map[string]string) error {
	tree, err := tools.VMTree(ctx)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(path), "disk-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	all := maps.Clone(everySystem)
	maps.Copy(all, files)
	for name, text := range all {
		if err := writeFile(filepath.Join(scratch, "upper", name), text); err != nil {
			return err
		}
	}
	script := exec.CommandContext(ctx, "unshare", "--mount", "sh", "-euc", traitsScript+diskScript)
	script.Dir = scratch
	name, traits, _ := strings.Cut(string(system), " ")
	script.Env = append(os.Environ(), "TREE="+tree, "DISK="+path, "SYSTEM="+name, "TRAITS="+traits, fmt.Sprintf("SIZE=%dM", mebibytes))
	if out, err := script.CombinedOutput(); err != nil {
		return fmt.Errorf("write a disk with the system %s: %w\n%s", system, err, out)
	}
	return nil
}

func writeFile(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if target, isLink := strings.CutPrefix(text, "-> "); isLink {
		return os.Symlink(target, path)
	}
	if filepath.Base(filepath.Dir(path)) == "bin" {
		return os.WriteFile(path, []byte(text), 0o755)
	}
	return os.WriteFile(path, []byte(text), 0o644)
}
