package bootdisk

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/agent/internal/imaging/firstboot"
	"github.com/hostlease/hostlease/lease"
)

const mbrTools = `
dos() { truncate -s 64M disk; { printf 'label: dos\nlabel-id: 0x11223344\n'; printf '%s\n' "$@"; } | sfdisk -q disk; }
code() { yes "$1" | head -c 440 | dd of=disk conv=notrunc status=none; }
dos_esp() { dos 1MiB,40MiB,ef 41MiB,20MiB; mkfs.vfat -F 16 --offset 2048 disk 40960 >/dev/null; mkdir -p EFI/BOOT; }
`

var legacy = Host{DiskBytes: 1 << 30, SectorBytes: 512}

func TestWhichMBRBoots(t *testing.T) {
	native := uefi
	native.SectorBytes = 4096
	for name, tc := range map[string]struct {
		host         Host
		script, want string
	}{
		"GRUB":                {legacy, "dos 1MiB; code GRUB", "<nil>"},
		"an active partition": {legacy, "dos '1MiB,,L,*'; code other", "<nil>"},
		"none":                {legacy, "dos 1MiB; code other", "no active partition"},
		"no code":             {legacy, "dos '1MiB,,L,*'", "no boot code"},
		"four partitions":     {legacy, "dos ,8MiB ,8MiB ,8MiB ,8MiB; code GRUB", "at most three primary"},
		"no partitions":       {legacy, "dos; code GRUB", "no GPT or MBR"},
		"a FAT alone":         {legacy, "mkfs.vfat --mbr=y -C disk 8192", "no GPT or MBR"},
		"an ISO":              {legacy, "dos 1MiB; code GRUB; printf CD001 | dd of=disk bs=1 seek=32769 conv=notrunc", "not an archive, an ISO"},
		"a lost GPT":          {legacy, "bios; truncate -s 63M disk; dd if=/dev/zero of=disk seek=1 count=1 conv=notrunc", "no GPT or MBR"},
		"cut short":           {legacy, "dos ,8MiB ,,E ,8MiB ,30MiB; code GRUB; truncate -s 40M disk", "ends before its partition 6"},
		"an ESP":              {uefi, "dos_esp; loaders BOOT/BOOT$ARCH.EFI", "<nil> 1 2048 81920 11223344"},
		"no ESP":              {uefi, "dos 1MiB; code GRUB", "switch the host to a BIOS"},
		"other sectors":       {native, "dos_esp; loaders BOOT/BOOT$ARCH.EFI", "sectors of 512 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			raw, _ := build(t, mbrTools+tc.script)
			layout, err := Prepare(t.Context(), raw, tc.host, lease.Script)
			got := fmt.Sprint(err)
			if e := layout.Entry; err == nil && e != nil {
				got += fmt.Sprintf(" %d %d %d %x", e.Partition, e.StartSector, e.Sectors, *e.MBRSignature)
			}
			if !strings.Contains(got, tc.want) {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

// An MBR reaches 2 TiB, and some of the disks are larger.
func TestAnyDiskGetsASoundMBRAndDrive(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, most := range []int64{1 << 20, 1 << 34, 1 << 41, 1 << 43} {
		host := legacy
		host.DiskBytes = (64<<20 + Overhead + most - random.Int64N(most/8)) / 512 * 512
		raw, dir := build(t, mbrTools+"dos ,8MiB ,,E ,8MiB ,8MiB; code GRUB; sfdisk -d disk | grep -e ^disk -e ^label | tr -d ' ' >before; head -c 446 disk >code")
		layout, err := Prepare(t.Context(), raw, host, lease.CloudConfig)
		if err == nil {
			err = layout.Seed(t.Context(), raw, firstboot.Data{Drive: []firstboot.File{{Path: "openstack/a", Data: []byte("seeded")}}})
		}
		if err != nil {
			t.Fatalf("%+v: %v", host, err)
		}
		report := run(t, dir, `sfdisk --verify disk; cmp -n 446 code disk; sfdisk -d disk | tr -d ' ' >after
			grep -e '^disk[1256]' -e ^label after | cmp - before
			mtype -i "disk@@$(($(sed -n 's/^disk3:start=\([0-9]*\).*/\1/p' after) * 512))" ::openstack/a`)
		if !strings.Contains(report, "No errors") || !strings.HasSuffix(report, "seeded") {
			t.Errorf("%+v:\n%s", host, report)
		}
		if number, found := FindDrive(raw, 512); number != 3 || found != layout.Drive {
			t.Errorf("%+v: found drive %d at %v, want 3 at %v", host, number, found, layout.Drive)
		}
	}
}
