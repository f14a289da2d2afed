package tools

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

//go:embed vm.sh
var finishVMTree string

var vmPackages = []string{
	"systemd", "systemd-sysv", "dbus", "udev", "kmod", "iproute2", "procps", "util-linux", "mount", "e2fsprogs", "linux-image-amd64",
	"systemd-boot-efi", "dracut", "lvm2", "cloud-init", "netplan.io", "ignition", "network-manager",
	"gdisk", "mdadm", "grub-pc-bin", "bpftool",
	"shim-signed", "grub-efi-amd64-signed", "selinux-policy-default", "policycoreutils", "ostree", "ostree-boot",
	"containerd", "runc", "containernetworking-plugins", "iptables", "conntrack", "busybox-static",
}

func vmKey(script string) string {
	return fmt.Sprintf("%s-%.6x", hostSuite, sha256.Sum256([]byte(strings.Join(vmPackages, ",")+script)))
}

// VMPackages is Debian as it installs, with all its drivers. Do not write to it.
func VMPackages(ctx context.Context) (string, error) {
	return Tool("vm-packages").cached(vmKey(""), func(scratch string) (string, error) {
		install := exec.CommandContext(ctx, "unshare", "--mount", "mmdebstrap", "--variant=apt", "--include="+strings.Join(vmPackages, ","), hostSuite, scratch)
		install.Env = append(os.Environ(), "INITRD=No")
		return scratch, runWithProgress("Installing Debian for the virtual servers", install)
	})
}

// VMTree is HostTree for virtual servers and their images. Its /lab has the
// kernel, the initrds, a loader for a BIOS and the head of an LVM volume.
func VMTree(ctx context.Context) (string, error) {
	installed, err := VMPackages(ctx)
	if err != nil {
		return "", err
	}
	return Tool("vm-tree").cached(vmKey(finishVMTree), func(scratch string) (string, error) {
		finish := exec.CommandContext(ctx, "unshare", "--mount", "sh", "-euc",
			`cp -a "$0" "$1"; mount -t proc proc "$1/proc"; mount -t sysfs -o ro sysfs "$1/sys"; chroot "$1" sh -euc "$2"`,
			installed, scratch, finishVMTree)
		return scratch, runWithProgress("Making the virtual servers' initrds", finish)
	})
}
