// Package bootdisk turns a staged image into the disk that a host will boot.
//
// It works on the staged file alone, while the old system runs, so that all
// that is left for the reboot is to copy bytes.
package bootdisk

import (
	"context"
	"fmt"
	"os"

	"github.com/hostlease/hostlease/agent/internal/imaging/efi"
	"github.com/hostlease/hostlease/agent/internal/imaging/image"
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
)

// Host is what an image has to suit.
type Host struct {
	DiskBytes, SectorBytes int64
	UEFI, SecureBoot       bool
	Trusted                efi.SignatureDB
}

// Layout is what Prepare found and made.
type Layout struct {
	// Ranges are the parts of the file that must reach the disk, in ascending order.
	Ranges []image.Range `json:"ranges"`
	// Entry is nil on a BIOS host.
	Entry       *efi.Entry `json:"entry,omitempty"`
	SectorBytes int64      `json:"sectorBytes"`
	// The first-boot data goes to one of these: Ignition's boot partition, or a config drive.
	Boot  image.Range `json:"boot,omitzero"`
	Drive image.Range `json:"drive,omitzero"`
	// Opening undoes Shut.
	Opening []Patch `json:"opening,omitempty"`
}

// Prepare checks that the image in raw boots on the host and takes that format
// of data. It then makes raw as large as the disk, with a partition table to match.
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
		l.Entry, err = findLoader(raw, table, h)
	} else {
		err = checkBootCode(raw, table)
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

// fitToDisk puts the config drive as far back as the table reaches, so that the root can grow.
func (l *Layout) fitToDisk(raw *os.File, table table, imageBytes, diskBytes int64) error {
	head := (imageBytes + mebibyte - 1) / mebibyte * mebibyte
	tail := diskBytes/mebibyte*mebibyte - tailBytes
	l.Ranges = []image.Range{{Length: head}}
	if l.Boot == (image.Range{}) {
		l.Drive = image.Range{Offset: min(tail, table.reach()/mebibyte*mebibyte) - driveBytes, Length: driveBytes}
		if l.Drive.Offset < head {
			return fmt.Errorf("the image has %d MiB, after which its MBR cannot hold a config drive; use an image with a GPT", head/mebibyte)
		}
		l.Ranges = append(l.Ranges, l.Drive)
	}
	l.Ranges = append(l.Ranges, image.Range{Offset: tail, Length: diskBytes - tail})
	return table.fit(raw, l.Drive, imageBytes, diskBytes)
}
