package bootdisk

import (
	"bytes"
	"os"
	"slices"

	"github.com/diskfs/go-diskfs/partition/gpt"
)

// systemTypes are those of partitions that no disk of mere data has.
var systemTypes = []gpt.Type{gpt.EFISystemPartition, gpt.BIOSBoot, gpt.LinuxExtendedBoot, gpt.LinuxRootX86_64, gpt.LinuxRootArm64}

// HasSystem reports whether a disk is laid out to boot a system, by UEFI or by a BIOS.
func HasSystem(disk *os.File, sectorBytes int64) (has bool) {
	defer func() {
		if recover() != nil { // the reader of GPT trusts its input, and a damaged table leaves doubt
			has = true
		}
	}()
	t, ok := parseTable(disk, sectorBytes)
	if !ok {
		return false
	}
	switch t := t.(type) {
	case gptTable:
		has = slices.ContainsFunc(t.Partitions, func(p *gpt.Partition) bool { return slices.Contains(systemTypes, p.Type) })
	case *mbrTable:
		has = slices.ContainsFunc(t.Slots[:], slot.active) || bytes.Contains(t.Code[:], []byte("GRUB"))
	}
	return has || slices.ContainsFunc(t.partitions(), func(p partition) bool { return p.ESP != nil || p.ExtendedBoot || p.isDrive() })
}
