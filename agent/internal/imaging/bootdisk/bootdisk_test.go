package bootdisk

import (
	"bytes"
	"debug/pe"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/imaging/firstboot"
	"github.com/hostlease/hostlease/agent/internal/testneed"
	"github.com/hostlease/hostlease/lease"
)

// Other people's tools build the images, and read what was made of them.
const tools = `
table() { truncate -s 64M disk; printf 'label: gpt\nstart=1MiB, size=40MiB, type=%s\nstart=41MiB, size=20MiB\n' "$1" | sfdisk -q disk; }
esp() { table uefi; mkfs.vfat -F "$1" --offset 2048 disk "${2:-40960}" >/dev/null; mkdir -p EFI/BOOT EFI/redhat; }
loaders() { for name; do cp unsigned "EFI/$name"; done; mcopy -s -i disk@@1M EFI ::; }
ext4() { label=$1; shift; mkdir tree; for f; do mkdir -p "tree/$(dirname "$f")"; touch "tree/$f"; done
	mke2fs -qF -t ext4 -L "$label" -d tree -E offset=$((41 << 20)) disk 20M; }
bios() { table linux; yes | head -c 440 | dd of=disk conv=notrunc status=none; }
`

var uefi = Host{DiskBytes: 1 << 30, SectorBytes: 512, UEFI: true}

func run(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-euc", tools+script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "ARCH="+processor.suffix, "MTOOLS_SKIP_CHECK=1")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func loader(machine uint16, signatures string) []byte {
	const headerAt = 0x80
	program := bytes.NewBuffer(append([]byte("MZ"), make([]byte, headerAt-2)...))
	program.Bytes()[0x3c] = headerAt
	optional := pe.OptionalHeader64{Magic: 0x20b, NumberOfRvaAndSizes: 16}
	optional.DataDirectory[pe.IMAGE_DIRECTORY_ENTRY_SECURITY].Size = uint32(len(signatures))
	program.WriteString("PE\x00\x00")
	_ = binary.Write(program, binary.LittleEndian, pe.FileHeader{Machine: machine, SizeOfOptionalHeader: uint16(binary.Size(optional))})
	_ = binary.Write(program, binary.LittleEndian, optional)
	return append(program.Bytes(), signatures...)
}

func build(t *testing.T, script string) (raw *os.File, dir string) {
	t.Helper()
	for _, program := range []string{"sfdisk", "mkfs.vfat", "mcopy", "mke2fs"} {
		_, err := exec.LookPath(program)
		testneed.Met(t, "fdisk, dosfstools, mtools and e2fsprogs", err)
	}
	dir = t.TempDir()
	for name, data := range map[string][]byte{
		"unsigned": loader(processor.machine, ""), "signed": loader(processor.machine, "by CA 2023"), "foreign": loader(pe.IMAGE_FILE_MACHINE_RISCV64, ""),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	run(t, dir, script)
	raw, err := os.OpenFile(filepath.Join(dir, "disk"), os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { raw.Close() })
	return raw, dir
}

func TestWhatBoots(t *testing.T) {
	secure, bios, small, native := uefi, uefi, uefi, uefi
	secure.SecureBoot, bios.UEFI, small.DiskBytes, native.SectorBytes = true, false, 128<<20, 4096
	older, newer := secure, secure
	older.Trusted.Subjects, newer.Trusted.Subjects = [][]byte{[]byte("CA 2011")}, [][]byte{[]byte("CA 2011"), []byte("CA 2023")}
	for name, tc := range map[string]struct {
		host         Host
		script, want string // want is the loader, or part of the refusal
	}{
		"FAT12":                {uefi, "esp 12 4096; loaders BOOT/BOOT$ARCH.EFI", "EFI/BOOT/BOOT"},
		"FAT16, shim first":    {uefi, "esp 16; loaders BOOT/BOOT$ARCH.EFI redhat/shim$ARCH.efi", "EFI/redhat/shim"},
		"FAT32":                {uefi, "esp 32; loaders redhat/grub$ARCH.efi", "EFI/redhat/grub"},
		"signed":               {secure, "esp 16; cp signed EFI/redhat/grub$ARCH.efi; loaders BOOT/BOOT$ARCH.EFI", "EFI/redhat/grub"},
		"unsigned":             {secure, "esp 16; loaders BOOT/BOOT$ARCH.EFI", "is not signed"},
		"a trusted signer":     {newer, "esp 16; cp signed EFI/redhat/shim$ARCH.efi; loaders", "EFI/redhat/shim"},
		"an unknown signer":    {older, "esp 16; cp signed EFI/redhat/shim$ARCH.efi; loaders BOOT/BOOT$ARCH.EFI", "trusts no signer"},
		"another processor":    {uefi, "esp 16; cp foreign EFI/BOOT/BOOT$ARCH.EFI; loaders", "no UEFI loader"},
		"an empty ESP":         {uefi, "table uefi", "build it again"},
		"BIOS image on UEFI":   {uefi, "bios", "no EFI system partition"},
		"UEFI image on a BIOS": {bios, "esp 16; loaders BOOT/BOOT$ARCH.EFI", "no boot code"},
		"a file system alone":  {uefi, "mke2fs -q disk 8M", "no GPT"},
		"empty":                {uefi, "touch disk", "no GPT"},
		"cut short":            {uefi, "bios; truncate -s 50M disk", "ends before its partition 2"},
		"other sectors":        {native, "bios", "sectors of 512 bytes"},
		"Flatcar":              {uefi, "esp 16; loaders BOOT/BOOT$ARCH.EFI; sfdisk -q --part-label disk 2 USR-A", "Flatcar"},
		"no room for data":     {small, "esp 16; loaders BOOT/BOOT$ARCH.EFI", "but the disk has 128"},
	} {
		t.Run(name, func(t *testing.T) {
			raw, _ := build(t, tc.script)
			layout, err := Prepare(t.Context(), raw, tc.host, lease.Script)
			got := fmt.Sprint(err)
			if err == nil {
				got = layout.Entry.Loader
			}
			if !strings.Contains(got, tc.want) || (err == nil) != strings.HasPrefix(tc.want, "EFI/") {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestAnyDiskGetsASoundTableAndDrive(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 6 {
		host := uefi
		host.DiskBytes = (64<<20 + Overhead + random.Int64N(1<<(20+random.IntN(23)))) / 512 * 512
		raw, dir := build(t, "esp 16; loaders BOOT/BOOT$ARCH.EFI; sfdisk -d disk | grep ^disk >before")
		layout, err := Prepare(t.Context(), raw, host, lease.CloudConfig)
		content := bytes.Repeat([]byte(fmt.Sprintln(host)), random.IntN(50000))
		for _, data := range [][]byte{[]byte("an earlier try"), content} {
			if err == nil {
				err = layout.Seed(t.Context(), raw, firstboot.Data{Drive: []firstboot.File{{Path: "openstack/latest/meta_data.json", Data: data}}})
			}
		}
		if err != nil {
			t.Fatalf("%+v: %v", host, err)
		}
		drive := fmt.Sprintf("-i disk@@%d ::", layout.Drive.Offset)
		if got := run(t, dir, "mtype "+drive+"openstack/latest/meta_data.json"); got != string(content) {
			t.Errorf("%+v: the drive has %.40q", host, got)
		}
		report := run(t, dir, "sfdisk --verify disk; sfdisk -d disk | grep '^disk[12]' | tr -d ' ' >after; tr -d ' ' <before | cmp - after; mlabel -s "+drive)
		if !strings.Contains(report, "No errors") || !strings.Contains(report, driveLabel) || strings.Contains(report, "GPT") {
			t.Errorf("%+v:\n%s", host, report)
		}
		run(t, dir, fmt.Sprintf("dd if=disk of=drive bs=1M skip=%d count=%d conv=sparse status=none; fsck.fat -n drive", layout.Drive.Offset/mebibyte, driveBytes/mebibyte))
		if number, found := FindDrive(raw, 512); number != 3 || found != layout.Drive {
			t.Errorf("%+v: found drive %d at %v, want 3 at %v", host, number, found, layout.Drive)
		}
	}
}

func TestPlaceForTheData(t *testing.T) {
	testneed.Met(t, "root and loop devices", errors.Join(exec.Command("losetup", "--find").Run(), unix.Access("/dev/loop-control", unix.W_OK)))
	for name, tc := range map[string]struct {
		system string
		format lease.Format
		want   string
	}{
		"CoreOS":                   {"boot ignition.firstboot", lease.Ignition, "merged keyfile"},
		"Ignition without a /boot": {"root etc/os-release usr/lib/dracut/modules.d/30ignition", lease.Ignition, "drive"},
		"a cloud image":            {"root etc/os-release etc/cloud/cloud.cfg", lease.Script, "drive"},
		"a script for CoreOS":      {"boot ignition.firstboot", lease.Script, "for cloud-init, which"},
		"cloud-init disabled":      {"root etc/os-release etc/cloud/cloud.cfg etc/cloud/cloud-init.disabled", lease.Script, "is disabled by"},
		"a bare system":            {"root etc/os-release", lease.CloudConfig, "for cloud-init, which"},
		"Ignition for cloud-init":  {"root etc/os-release etc/cloud/cloud.cfg", lease.Ignition, "for Ignition, which"},
	} {
		t.Run(name, func(t *testing.T) {
			raw, dir := build(t, "esp 16; loaders BOOT/BOOT$ARCH.EFI; ext4 "+tc.system)
			layout, err := Prepare(t.Context(), raw, uefi, tc.format)
			if err == nil {
				err = layout.Seed(t.Context(), raw, firstboot.Data{Ignition: []byte("merged "), Boot: []firstboot.File{{Path: "net/a", Data: []byte("keyfile")}}})
			}
			got := fmt.Sprint(err)
			if err == nil && layout.Drive.Length > 0 {
				got = "drive"
			} else if err == nil {
				got = run(t, dir, `dd if=disk of=boot bs=1M skip=41 count=20 status=none; e2fsck -fn boot >/dev/null 2>&1
					for f in ignition/config.ign net/a; do debugfs -R "cat $f" boot 2>/dev/null; done`)
			}
			if !strings.Contains(got, tc.want) {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}
