// Package bootdisk turns a staged image into the disk that a host will boot.
//
// It works on the staged file alone, while the old system runs, so that all
// that is left for the reboot is to copy bytes.
package bootdisk

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/diskfs/go-diskfs/partition/gpt"

	"github.com/hostlease/hostlease/agent/internal/efi"
	"github.com/hostlease/hostlease/agent/internal/image"
	"github.com/hostlease/hostlease/lease"
)

const (
	mebibyte   = 1 << 20
	driveBytes = 128 * mebibyte
	// tailBytes is cleared at the disk's end, where RAID and ZFS keep labels too.
	tailBytes = 2 * mebibyte
	// Overhead is how much larger than an image its disk must be.
	Overhead = driveBytes + tailBytes + 2*mebibyte

	driveName = "hostlease-first-boot"
	// protectiveSizeAt is the place of the sector count in a protective MBR.
	protectiveSizeAt = 458
)

// Host is what an image has to suit.
type Host struct {
	DiskBytes, SectorBytes int64
	UEFI, SecureBoot       bool
}

// Layout is what Prepare found and made.
type Layout struct {
	// Ranges are the parts of the file that must reach the disk.
	Ranges []image.Range `json:"ranges"`
	// Entry is nil on a BIOS host.
	Entry       *efi.Entry `json:"entry,omitempty"`
	SectorBytes int64      `json:"sectorBytes"`
	// The first-boot data goes to one of these: Ignition's boot partition, or a config drive.
	Boot  image.Range `json:"boot,omitzero"`
	Drive image.Range `json:"drive,omitzero"`
}

// Prepare checks that the image in raw boots on the host and takes that format
// of data. It then makes raw as large as the disk, with a GPT to match.
func Prepare(ctx context.Context, raw *os.File, h Host, format lease.Format) (l Layout, err error) {
	defer func() {
		if cause := recover(); cause != nil { // the readers of GPT and FAT trust their input
			err = fmt.Errorf("the image's partitions are damaged (%v); build it again", cause)
		}
	}()
	info, err := raw.Stat()
	if err != nil {
		return l, err
	}
	table, err := readTable(raw, h.SectorBytes, info.Size())
	if err != nil {
		return l, err
	}
	l.SectorBytes = h.SectorBytes
	if h.UEFI {
		l.Entry, err = findLoader(raw, table, h.SecureBoot)
	} else {
		err = checkBootCode(raw)
	}
	if err != nil {
		return l, err
	}
	if l.Boot, err = findPlace(ctx, raw, table, format); err != nil {
		return l, err
	}
	if info.Size() > h.DiskBytes-Overhead {
		return l, fmt.Errorf("the image has %d MiB and its first-boot data needs %d more, but the disk has %d; use a smaller image",
			info.Size()/mebibyte, Overhead/mebibyte, h.DiskBytes/mebibyte)
	}
	return l, l.fitToDisk(raw, table, info.Size(), h.DiskBytes)
}

func readTable(raw *os.File, sector, size int64) (*gpt.Table, error) {
	table, err := gpt.Read(raw, int(sector), int(sector))
	if err != nil {
		for _, other := range []int{512, 4096} {
			if _, err := gpt.Read(raw, other, other); err == nil {
				return nil, fmt.Errorf("the image is for sectors of %d bytes, and the disk has %d; use the image that is built for those", other, sector)
			}
		}
		return nil, errors.New("the image has no GPT; use the image of a whole disk that has one, not an archive, an ISO or a single file system")
	}
	for _, p := range table.Partitions {
		if r := extent(table, p); r.Length <= 0 || r.Offset+r.Length > size {
			return nil, fmt.Errorf("the image ends before its partition %d does; build it again", p.Index)
		}
	}
	return table, nil
}

func extent(table *gpt.Table, p *gpt.Partition) image.Range {
	return image.Range{Offset: int64(p.Start) * int64(table.LogicalSectorSize), Length: int64(p.Size)}
}

// fitToDisk puts the config drive at the disk's end, so that the root can grow.
func (l *Layout) fitToDisk(raw *os.File, table *gpt.Table, imageBytes, diskBytes int64) error {
	tail := diskBytes/mebibyte*mebibyte - tailBytes
	if l.Boot == (image.Range{}) {
		l.Drive = image.Range{Offset: tail - driveBytes, Length: driveBytes}
		tail = l.Drive.Offset
		last := slices.MaxFunc(table.Partitions, func(a, b *gpt.Partition) int { return a.Index - b.Index }).Index
		table.Partitions = append(table.Partitions, &gpt.Partition{
			Index: last + 1, Start: uint64(l.Drive.Offset / l.SectorBytes), Size: driveBytes, Type: gpt.LinuxFilesystem, Name: driveName,
		})
	}
	head := (imageBytes + mebibyte - 1) / mebibyte * mebibyte
	l.Ranges = []image.Range{{Length: head}, {Offset: tail, Length: diskBytes - tail}}

	// Cutting first drops the backup GPT, which would stay in mid-disk.
	used := min(imageBytes, int64(table.LastDataSector()+1)*l.SectorBytes)
	for _, p := range table.Partitions {
		if r := extent(table, p); r != l.Drive {
			used = max(used, r.Offset+r.Length)
		}
	}
	table.Resize(uint64(diskBytes))
	err := cmp.Or(raw.Truncate(used), raw.Truncate(diskBytes), table.Write(raw, diskBytes))
	if err == nil && table.ProtectiveMBR && diskBytes/l.SectorBytes > math.MaxUint32 {
		_, err = raw.WriteAt(binary.LittleEndian.AppendUint32(nil, math.MaxUint32), protectiveSizeAt)
	}
	if err != nil {
		return fmt.Errorf("fit the image's GPT to the disk: %w", err)
	}
	return nil
}

// FindDrive returns the config drive that Prepare added to a disk, and its number, which is 0 if there is none.
func FindDrive(disk *os.File, sectorBytes int64) (number int, _ image.Range) {
	table, err := gpt.Read(disk, int(sectorBytes), int(sectorBytes))
	if err != nil {
		return 0, image.Range{}
	}
	for _, p := range table.Partitions {
		if p.Name == driveName && p.Size == driveBytes {
			return p.Index, extent(table, p)
		}
	}
	return 0, image.Range{}
}
