package medium

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cavaliergopher/cpio"
	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/fat16"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"
	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/hostlease/hostlease/agent/internal/rootfs"
	"github.com/hostlease/hostlease/agent/internal/system"
	"github.com/hostlease/hostlease/agent/mediumtest"
	"github.com/hostlease/hostlease/lease"
)

const modules = mediumtest.Modules

var ticket = lease.Ticket{Version: lease.TicketVersion, Host: "metal-1", Secret: []byte("secret"), Network: lease.Network{VLAN: 7}}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func tree(t *testing.T, files mediumtest.Files) string {
	root := t.TempDir()
	check(t, files.Write(root))
	return root
}

func packed[W io.WriteCloser](newWriter func(io.Writer) (W, error), text string) string {
	var out bytes.Buffer
	w := must(newWriter(&out))
	must(io.WriteString(w, text))
	must(0, w.Close())
	return out.String()
}

// booted is a medium as a server finds it: by the MBR, then by GRUB's config.
type booted struct {
	shim, grub, config, kernel, ticket string
	initrd                             map[string]string
}

func bootFrom(t *testing.T, name string) (b booted) {
	t.Helper()
	f := must(os.Open(name))
	defer f.Close()
	read := func(from fs.FS, name string) string { return string(must(fs.ReadFile(from, name))) }
	mbr := must(io.ReadAll(io.LimitReader(f, sectorBytes)))
	if mbr[450] != 0xef {
		t.Fatalf("the partition has type %x", mbr[450])
	}
	esp := must(fat16.Read(file.New(f, true), espBytes, int64(binary.LittleEndian.Uint32(mbr[454:]))*sectorBytes, sectorBytes))
	b.shim, b.grub = read(esp, "EFI/BOOT/BOOT"+strings.ToUpper(arch.efi)+".EFI"), read(esp, "EFI/BOOT/grub"+arch.efi+".efi")
	b.config = read(esp, "EFI/BOOT/grub.cfg")
	iso := must(iso9660.Read(file.New(f, true), 0, 0, blockBytes))
	if onCD := read(iso, "EFI/BOOT/grub.cfg"); onCD != b.config {
		t.Errorf("a CD boots by %q, and a stick by %q", onCD, b.config)
	}
	own := path.Dir(strings.Fields(b.config)[4])[1:]
	b.kernel, b.ticket, b.initrd = read(iso, own+"/linux"), read(iso, "ticket.json"), map[string]string{}

	initrd := read(iso, own+"/initrd")
	var content io.Reader
	content, err := gzip.NewReader(strings.NewReader(initrd))
	if err != nil {
		content = must(zstd.NewReader(strings.NewReader(initrd), zstd.WithDecoderConcurrency(1)))
	}
	folders := map[string]bool{".": true}
	for archive := cpio.NewReader(content); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return b
		}
		if check(t, err); !folders[path.Dir(header.Name)] {
			t.Errorf("%s comes before its folder", header.Name)
		}
		if folders[header.Name] = header.Mode.IsDir(); !header.Mode.IsDir() {
			b.initrd[header.Name] = string(must(io.ReadAll(archive)))
		}
	}
}

func TestFromDebian(t *testing.T) {
	t.Parallel()
	out := filepath.Join(t.TempDir(), "medium.iso")
	check(t, os.WriteFile(out, []byte("old"), 0o644), Build(t.Context(), tree(t, mediumtest.Debian()), ticket, out))
	if left := must(os.ReadDir(filepath.Dir(out))); len(left) != 1 || must(os.Stat(out)).Mode() != 0o600 {
		t.Errorf("got %v with mode %s, want only the medium, for its owner", left, must(os.Stat(out)).Mode())
	}
	b := bootFrom(t, out)
	if b.shim != "shim" || b.grub != "grub" || b.kernel != "kernel" || !strings.Contains(b.config, " panic=10") {
		t.Errorf("got %q, %q and %q, by %q", b.shim, b.grub, b.kernel, b.config)
	}
	if want := string(ticket.Encode()); b.ticket != want || b.initrd["ticket.json"] != want {
		t.Errorf("got the tickets %q and %q", b.ticket, b.initrd["ticket.json"])
	}
	if b.initrd["init"] != string(must(os.ReadFile(executable))) {
		t.Error("init is not this program")
	}
	want := []string{"etc/ssl/certs/ca-certificates.crt", "init", "lib/firmware/card.bin", "lib/modules/index.json", "lib/modules/kernel/drivers/net/ethernet/card.ko", "ticket.json"}
	if diff := cmp.Diff(want, slices.Sorted(maps.Keys(b.initrd))); diff != "" {
		t.Error(diff)
	}
}

func TestManualFromRHEL(t *testing.T) {
	t.Parallel()
	const in, hba = "usr/" + modules, "kernel/drivers/scsi/hba.ko.xz"
	newZstd := func(w io.Writer) (*zstd.Encoder, error) { return zstd.NewWriter(w) }
	files := mediumtest.Files{
		"etc/os-release":                   "ID=\"rocky\"\n",
		"proc/cmdline":                     "ro console=ttyS1,57600n8 secret=1\n",
		in + "/vmlinuz":                    "kernel",
		in + "/modules.dep":                hba + ": kernel/lib/crc.ko.zst\nkernel/lib/crc.ko.zst:\nkernel/sound/snd.ko.xz:\n",
		in + "/modules.alias":              "",
		in + "/modules.builtin":            "kernel/net/8021q/8021q.ko\n",
		in + "/" + hba:                     packed(xz.NewWriter, mediumtest.Module("hba/a.bin", "hba/b-*.bin", "absent.bin", "../../etc/os-release")),
		in + "/kernel/lib/crc.ko.zst":      packed(newZstd, mediumtest.Module("crc.bin")),
		"usr/lib/firmware/hba/a-1.bin.xz":  "linked",
		"usr/lib/firmware/hba/b-2.bin.zst": "matched",
		"usr/lib/firmware/crc.bin":         "old",
		"usr/lib/firmware/updates/crc.bin": "updated",
		"etc/pki/tls/certs/ca-bundle.crt":  "certificates",
	}
	for _, vendor := range []string{"centos", "rocky"} {
		files["boot/efi/EFI/"+vendor+"/shim"+arch.efi+".efi"], files["boot/efi/EFI/"+vendor+"/grub"+arch.efi+".efi"] = vendor, vendor
	}
	root, out := tree(t, files), filepath.Join(t.TempDir(), "medium.iso")
	check(t, os.Symlink("/usr/lib", root+"/lib"), os.Symlink("/lib/firmware/hba/a-1.bin.xz", root+"/usr/lib/firmware/hba/a.bin.xz"))
	check(t, BuildManual(t.Context(), root, ticket, out))
	b := bootFrom(t, out)
	if b.shim != "rocky" || b.grub != "rocky" || !strings.Contains(b.config, " panic=0 console=tty0 console=ttyS1,57600n8\n") {
		t.Errorf("got %q and %q, by %q", b.shim, b.grub, b.config)
	}
	for _, name := range []string{"init", "ticket.json", "lib/modules/index.json"} {
		delete(b.initrd, name)
	}
	want := map[string]string{
		"manual": "", "etc/ssl/certs/ca-certificates.crt": "certificates",
		"lib/modules/" + hba: files[in+"/"+hba], "lib/modules/kernel/lib/crc.ko.zst": files[in+"/kernel/lib/crc.ko.zst"],
		"lib/firmware/hba/a.bin.xz": "linked", "lib/firmware/hba/b-2.bin.zst": "matched", "lib/firmware/crc.bin": "updated",
	}
	if diff := cmp.Diff(want, b.initrd); diff != "" {
		t.Error(diff)
	}
}

func TestWhichKernel(t *testing.T) {
	for running, want := range map[string]string{"6.10": "6.10", "6.9": "6.9", "6.8": "6.10", "gone": "6.10"} {
		root := tree(t, mediumtest.Files{
			"proc/sys/kernel/osrelease": running + "\n", "lib/modules/6.8/modules.dep": "",
			"lib/modules/6.9/vmlinuz": "old", "lib/modules/6.10/vmlinuz": "new",
		})
		check(t, os.Chtimes(root+"/lib/modules/6.9/vmlinuz", time.Time{}, time.Unix(1, 0)))
		host := must(rootfs.Open(system.At(root)))
		var p parts
		if check(t, p.findKernel(host), host.Close()); p.release != want {
			t.Errorf("while %s runs: got %s, want %s", running, p.release, want)
		}
	}
}

func TestAMissingPartNamesItsPackage(t *testing.T) {
	for missing, want := range map[string]string{
		"boot/vmlinuz":               "install linux-image-",
		"usr/lib/shim":               "install shim-signed",
		"usr/lib/grub":               "grub2-efi-",
		"etc/ssl":                    "install ca-certificates",
		modules + "/modules.dep":     "install the package kmod",
		modules + "/kernel":          "card.ko: no such file or directory; reinstall linux-image-",
		modules + "/modules.builtin": "needs the driver 8021q",
	} {
		files, folder := mediumtest.Debian(), t.TempDir()
		maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasPrefix(name, missing) })
		if err := Build(t.Context(), tree(t, files), ticket, folder+"/medium.iso"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("without %s: got %v, want %q", missing, err, want)
		}
		if left := must(os.ReadDir(folder)); len(left) > 0 {
			t.Errorf("without %s: %v is left", missing, left)
		}
	}
}

func TestAFailedBuildReplacesNothing(t *testing.T) {
	root, folder := tree(t, mediumtest.Debian()), tree(t, mediumtest.Files{"old": "old"})
	check(t, os.Symlink("old", folder+"/link"))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Build(ended, root, ticket, folder+"/old"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v after the context's end", err)
	}
	if err := Build(t.Context(), root, ticket, folder+"/link"); err == nil {
		t.Error("a link was replaced")
	}
	if left := must(os.ReadDir(folder)); len(left) != 2 || string(must(os.ReadFile(folder+"/link"))) != "old" {
		t.Errorf("got %v, or other content", left)
	}
}

// lookout calls look wherever the build asks whether to stop.
type lookout struct {
	context.Context
	look func()
}

func (l lookout) Err() error {
	l.look()
	return nil
}

func TestAKilledBuildWouldLeaveNoTicket(t *testing.T) {
	t.Parallel()
	root, folder, seen := t.TempDir(), t.TempDir(), 0
	ctx := lookout{context.Background(), func() {
		check(t, filepath.WalkDir(folder, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			const packedInitrd = "\x28\xb5\x2f\xfd"
			content := must(os.ReadFile(name))
			if seen++; bytes.Contains(content, ticket.Encode()) || bytes.Contains(content, []byte(packedInitrd)) {
				t.Errorf("%s has the ticket", name)
			}
			return nil
		}))
	}}
	check(t, mediumtest.WriteTree(root), BuildManual(ctx, root, ticket, folder+"/medium.iso"))
	if seen == 0 {
		t.Error("no file was looked at")
	}
}
