package bootdisk

import (
	"errors"
	"fmt"
	"os"

	"github.com/hostlease/hostlease/agent/internal/imaging/efi"
	"github.com/hostlease/hostlease/agent/internal/imaging/image"
)

// partition is one of either kind of table.
type partition struct {
	image.Range
	Index int
	Name  string
	// ESP is how the firmware knows the partition, if it is an EFI system partition.
	ESP *efi.Entry
	// ExtendedBoot marks the other partition in which a loader looks for its entries.
	ExtendedBoot bool
}

func (p partition) isDrive() bool { return p.Name == driveName && p.Length == driveBytes }

// table is a GPT or an MBR.
type table interface {
	partitions() []partition
	// reach is where a partition must end at the latest.
	reach() int64
	// fit makes raw as large as the disk, and adds the drive unless that is empty.
	fit(raw *os.File, drive image.Range, imageBytes, diskBytes int64) error
}

// parseTable prefers an MBR that protects no GPT, as Linux does.
func parseTable(disk *os.File, sector int64) (table, bool) {
	if t, ok := readMBR(disk, sector); ok {
		return t, true
	}
	return readGPT(disk, sector)
}

// readTable returns the image's table, if that suits the disk's sectors.
func readTable(raw *os.File, sector, size int64) (table, error) {
	t, err := wholeTable(raw, sector, size)
	if err == nil {
		return t, nil
	}
	for _, other := range []int64{512, 4096} {
		if _, err := wholeTable(raw, other, size); err == nil {
			return nil, fmt.Errorf("the image is for sectors of %d bytes, and the disk has %d; use the image that is built for those", other, sector)
		}
	}
	return nil, err
}

func wholeTable(raw *os.File, sector, size int64) (table, error) {
	t, ok := parseTable(raw, sector)
	if !ok || len(t.partitions()) == 0 {
		return nil, errors.New("the image has no GPT or MBR with partitions; use the image of a whole disk, not an archive, an ISO or a single file system")
	}
	for _, p := range t.partitions() {
		if p.Length <= 0 || p.Offset < 0 || p.Length > size-p.Offset {
			return nil, fmt.Errorf("the image ends before its partition %d does; build it again", p.Index)
		}
	}
	return t, nil
}

// FindDrive returns the config drive that Prepare added to a disk, and its number, which is 0 if there is none.
func FindDrive(disk *os.File, sectorBytes int64) (number int, _ image.Range) {
	if t, ok := parseTable(disk, sectorBytes); ok {
		for _, p := range t.partitions() {
			if p.isDrive() {
				return p.Index, p.Range
			}
		}
	}
	return 0, image.Range{}
}
