package medium

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/hostlease/hostlease/agent/internal/rootfs"
	"github.com/hostlease/hostlease/agent/internal/system"
)

const (
	modulesFolder = "/lib/modules"
	// executable is still this program after an upgrade has replaced its file.
	executable = "/proc/self/exe"
)

// arch has the names of this architecture, in UEFI and in GRUB, and its usual consoles.
var arch = map[string]struct{ efi, grub, consoles string }{
	"amd64": {"x64", "x86_64", "console=tty0 console=ttyS0,115200"},
	"arm64": {"aa64", "arm64", ""}, // the firmware names its own
}[runtime.GOARCH]

// parts are the host's files that go into a medium, by their paths on disk.
type parts struct {
	release, program         string
	kernel, shim, grub, cert string
	// vendors are the folders in /EFI in which that GRUB may look for its config.
	vendors []string
}

// findParts names all that is missing at once.
func findParts(tree rootfs.FS) (p parts, err error) {
	// A real one is a link. A test root may have a file in its place, which is quicker to pack.
	if info, err := os.Lstat(tree.OnDisk(executable)); err == nil && info.Mode().IsRegular() {
		p.program = tree.OnDisk(executable)
	} else {
		p.program = executable
	}
	err = errors.Join(p.findKernel(tree), p.findLoader(tree), p.findCertificates(tree), checkStatic(tree))
	return p, err
}

// findKernel prefers the running kernel, which is known to boot. An upgrade may have removed it.
func (p *parts) findKernel(tree rootfs.FS) error {
	running, _ := tree.Read("/proc/sys/kernel/osrelease") // a test root has none
	var newest time.Time
	for _, folder := range glob(tree, modulesFolder, "*") {
		release := path.Base(folder)
		kernel, info := firstFile(tree, "/boot/vmlinuz-"+release, folder+"/vmlinuz")
		if kernel == "" {
			continue
		}
		isRunning := release == strings.TrimSpace(string(running))
		if isRunning || p.kernel == "" || !info.ModTime().Before(newest) {
			p.release, p.kernel, newest = release, kernel, info.ModTime()
		}
		if isRunning {
			break
		}
	}
	if p.kernel == "" {
		return fmt.Errorf("this host has no kernel in /boot with modules in %s; install %s", modulesFolder, kernelPackages)
	}
	return nil
}

var (
	kernelPackages = fmt.Sprintf("linux-image-%s (Debian), linux-image-generic (Ubuntu) or kernel (RHEL)", runtime.GOARCH)
	distribution   = regexp.MustCompile(`(?m)^ID=["']?([a-z0-9]+)`)
)

// findLoader takes shim and GRUB from one distribution, since shim trusts no other's.
func (p *parts) findLoader(tree rootfs.FS) error {
	shim, grub := "shim"+arch.efi+".efi", "grub"+arch.efi+".efi"
	own := "redhat"
	release, _ := tree.Read("/etc/os-release") // without it any vendor's will do
	if id := distribution.FindSubmatch(release); id != nil && string(id[1]) != "rhel" {
		own = string(id[1])
	}
	p.shim, _ = firstFile(tree, "/usr/lib/shim/"+shim+".signed", "/usr/lib/shim/"+shim+".signed.latest")
	p.grub, _ = firstFile(tree, "/usr/lib/grub/"+arch.grub+"-efi-signed/"+grub+".signed")
	p.vendors = []string{"debian", "ubuntu"}
	for _, vendor := range []string{own, "*"} {
		for _, efi := range []string{"/boot/efi/EFI", "/usr/lib/bootupd/updates/EFI", "/usr/lib/ostree-boot/efi/EFI"} {
			for _, folder := range glob(tree, efi, vendor) {
				if p.shim == "" || p.grub == "" {
					p.shim, _ = firstFile(tree, folder+"/"+shim)
					p.grub, _ = firstFile(tree, folder+"/"+grub)
					p.vendors = []string{path.Base(folder)}
				}
			}
		}
	}
	if p.shim == "" || p.grub == "" {
		return fmt.Errorf("this host has no signed shim and GRUB; install shim-signed and grub-efi-%s-signed (Debian, Ubuntu), "+
			"or shim-%s and grub2-efi-%[2]s (RHEL)", runtime.GOARCH, arch.efi)
	}
	return nil
}

func (p *parts) findCertificates(tree rootfs.FS) error {
	p.cert, _ = firstFile(tree, certificatesFile, "/etc/pki/tls/certs/ca-bundle.crt", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem")
	if p.cert == "" {
		return errors.New("this host has no bundle of CA certificates; install ca-certificates")
	}
	return nil
}

// checkStatic spares a test root, whose agent may have the race detector.
func checkStatic(tree rootfs.FS) error {
	program, err := elf.Open(executable)
	if err != nil {
		return err
	}
	defer program.Close()
	dynamic := slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
	if system.Pick(tree.System, dynamic, false) {
		return errors.New("this agent needs shared libraries, which a boot medium lacks; use a released one, or build it with CGO_ENABLED=0")
	}
	return nil
}

// firstFile returns where the first of the paths that leads to any content is on disk.
func firstFile(tree rootfs.FS, paths ...string) (string, fs.FileInfo) {
	for _, p := range paths {
		name, err := tree.Resolve(p)
		if info, statErr := tree.Stat(string(name)); cmp.Or(err, statErr) == nil && info.Mode().IsRegular() && info.Size() > 0 {
			return tree.OnDisk(name), info
		}
	}
	return "", nil
}

// glob returns the paths in a folder that match. One that cannot be read has none.
func glob(tree rootfs.FS, folder, pattern string) []string {
	name, err := tree.Resolve(folder)
	if err != nil {
		return nil
	}
	entries, _ := fs.ReadDir(tree.FS(), string(name))
	var paths []string
	for _, entry := range entries {
		if matched, _ := path.Match(pattern, entry.Name()); matched {
			paths = append(paths, path.Join(folder, entry.Name()))
		}
	}
	return paths
}
