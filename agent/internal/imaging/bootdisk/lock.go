package bootdisk

import (
	"bytes"
	"cmp"
	"errors"
	"os"

	"github.com/hostlease/hostlease/agent/internal/imaging/firstboot"
	"github.com/hostlease/hostlease/agent/internal/imaging/image"
)

// Patch is text that belongs at an offset of the disk.
type Patch struct {
	Offset int64  `json:"offset"`
	Text   []byte `json:"text"`
}

// Shut keeps a seeded image from applying the user's data until MarkErased. It changes a
// file in place: neither FAT nor ext4 sums a file's content, so undoing that needs no mount.
func (l *Layout) Shut(raw *os.File, lock firstboot.Lock) error {
	l.Opening = nil
	place, size := cmp.Or(l.Boot, l.Drive), int64(len(lock.Open))
	window := make([]byte, mebibyte+size)
	for at := int64(0); size > 0 && at < place.Length; at += mebibyte {
		seen := window[:min(mebibyte+size-1, place.Length-at)]
		if _, err := raw.ReadAt(seen, place.Offset+at); err != nil {
			return err
		}
		// A free block may hold the text too, from an earlier try.
		for i := bytes.Index(seen, lock.Open); i >= 0; i = bytes.Index(seen, lock.Open) {
			clear(seen[i:][:size])
			l.Opening = append(l.Opening, Patch{Offset: place.Offset + at + int64(i), Text: lock.Open})
		}
	}
	if len(l.Opening) == 0 {
		return errors.New("the bootstrap data cannot be held back until the disks are erased, since it is not found in the image; report this as a bug")
	}
	for _, p := range l.Opening {
		if _, err := raw.WriteAt(lock.Shut, p.Offset); err != nil {
			return err
		}
	}
	return nil
}

func (l Layout) open(disk *os.File) error {
	for _, p := range l.Opening {
		if _, err := disk.WriteAt(p.Text, p.Offset); err != nil {
			return err
		}
	}
	return disk.Sync()
}

// unerased marks a disk that boots, but whose rest may still hold old data. It
// lies in the partition of the first-boot data, which the new system leaves in place.
const unerased = "hostlease-unerased-1"

// ext4 does not use its second sector, and the data is far from filling a drive.
func markInBoot(r image.Range) int64  { return r.Offset + 512 }
func markInDrive(r image.Range) int64 { return r.Offset + r.Length - int64(len(unerased)) }

func (l Layout) markAt() int64 {
	if l.Boot == (image.Range{}) {
		return markInDrive(l.Drive)
	}
	return markInBoot(l.Boot)
}

// MarkUnerased marks a seeded image.
func (l Layout) MarkUnerased(raw *os.File) error {
	_, err := raw.WriteAt([]byte(unerased), l.markAt())
	return err
}

// MarkErased lets the written disk apply the user's data. The mark goes last,
// so a first boot without that data never counts as a success.
func (l Layout) MarkErased(disk *os.File) error {
	if err := l.open(disk); err != nil {
		return err
	}
	if _, err := disk.WriteAt(make([]byte, len(unerased)), l.markAt()); err != nil {
		return err
	}
	return disk.Sync()
}

// Unerased reports whether a disk still has the mark.
func Unerased(disk *os.File, sectorBytes int64) bool {
	t, ok := parseTable(disk, sectorBytes)
	if !ok {
		return false
	}
	found := make([]byte, len(unerased))
	for _, p := range t.partitions() {
		for _, at := range []int64{markInBoot(p.Range), markInDrive(p.Range)} {
			if _, err := disk.ReadAt(found, at); err == nil && string(found) == unerased {
				return true
			}
		}
	}
	return false
}
