package bootdisk

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"os"
	"slices"

	"github.com/hostlease/hostlease/agent/internal/imaging/efi"
	"github.com/hostlease/hostlease/agent/internal/imaging/image"
)

// bootRecord is a disk's first sector, or a link in the chain of its logical
// partitions. go-diskfs knows neither those nor sectors of 4096 bytes.
type bootRecord struct {
	Code          [440]byte
	DiskSignature uint32
	_             uint16
	Slots         [4]slot
	Magic         uint16
}

type slot struct {
	Status         byte
	FirstCHS       [3]byte
	Type           slotType
	LastCHS        [3]byte
	Start, Sectors uint32
}

type slotType byte

const (
	extendedBootType slotType = 0xea
	protectiveType   slotType = 0xee
	espType          slotType = 0xef
	// driveType stands in for the drive's name. It is set aside for local use.
	driveType slotType = 0x7f

	recordMagic  = 0xaa55
	slotsAt      = 446
	activeStatus = 0x80
	// maxPartitions is Linux's limit, and ends a chain that loops.
	maxPartitions = 255
)

func (s slot) used() bool   { return s.Sectors > 0 }
func (s slot) active() bool { return s.Status == activeStatus }
func (s slot) extended() bool {
	return s.used() && slices.Contains([]slotType{0x05, 0x0f, 0x85}, s.Type)
}

func readRecord(disk *os.File, at int64) (r bootRecord, ok bool) {
	err := binary.Read(io.NewSectionReader(disk, at, int64(binary.Size(r))), binary.LittleEndian, &r)
	return r, err == nil && r.Magic == recordMagic
}

type mbrTable struct {
	bootRecord
	sector int64
	all    []partition
}

func readMBR(disk *os.File, sector int64) (*mbrTable, bool) {
	record, ok := readRecord(disk, 0)
	// A file system's first sector has the magic too, and may have anything in the slots.
	foreign := func(s slot) bool {
		return s.Type == protectiveType || s.Status&^activeStatus != 0 || s.used() && s.Start == 0
	}
	if !ok || slices.ContainsFunc(record.Slots[:], foreign) || isISO(disk) {
		return nil, false
	}
	t := &mbrTable{bootRecord: record, sector: sector}
	for i, s := range record.Slots {
		switch {
		case s.extended():
			t.addLogical(disk, int64(s.Start))
		case s.used():
			p := t.partitionOf(s, i+1, 0)
			if s.Type == espType {
				p.ESP = &efi.Entry{Partition: uint32(p.Index), StartSector: uint64(s.Start), Sectors: uint64(s.Sectors), MBRSignature: &t.DiskSignature}
			}
			t.all = append(t.all, p)
		}
	}
	return t, len(t.all) > 0
}

// isISO finds an installer's medium, whose MBR lets it boot from a USB stick.
func isISO(disk *os.File) bool {
	const magic, magicAt = "CD001", 32769
	found := make([]byte, len(magic))
	_, err := disk.ReadAt(found, magicAt)
	return err == nil && string(found) == magic
}

func (t *mbrTable) addLogical(disk *os.File, first int64) {
	for index, at := len(t.Slots)+1, first; index <= maxPartitions; index++ {
		link, ok := readRecord(disk, at*t.sector)
		if ok && link.Slots[0].used() {
			t.all = append(t.all, t.partitionOf(link.Slots[0], index, at))
		}
		if !ok || !link.Slots[1].extended() {
			return
		}
		at = first + int64(link.Slots[1].Start)
	}
}

func (t *mbrTable) partitionOf(s slot, index int, base int64) partition {
	p := partition{Range: image.Range{Offset: (base + int64(s.Start)) * t.sector, Length: int64(s.Sectors) * t.sector}, Index: index}
	p.ExtendedBoot = s.Type == extendedBootType
	if s.Type == driveType && p.Length == driveBytes {
		p.Name = driveName
	}
	return p
}

func (t *mbrTable) partitions() []partition { return t.all }
func (t *mbrTable) reach() int64            { return math.MaxUint32 * t.sector }

func (t *mbrTable) fit(raw *os.File, drive image.Range, _, diskBytes int64) error {
	if drive.Length > 0 {
		free := slices.IndexFunc(t.Slots[:], func(s slot) bool { return !s.used() })
		if free < 0 {
			return errors.New("the image's MBR has no room for a config drive; build it with at most three primary partitions, or with a GPT")
		}
		beyondCHS := [3]byte{0xfe, 0xff, 0xff}
		t.Slots[free] = slot{
			Type: driveType, FirstCHS: beyondCHS, LastCHS: beyondCHS, Start: uint32(drive.Offset / t.sector), Sectors: uint32(drive.Length / t.sector),
		}
	}
	return cmp.Or(binary.Write(io.NewOffsetWriter(raw, slotsAt), binary.LittleEndian, t.Slots), raw.Truncate(diskBytes))
}
