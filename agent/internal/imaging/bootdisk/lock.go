package bootdisk

import (
	"bytes"
	"cmp"
	"errors"
	"os"

	"github.com/hostlease/hostlease/agent/internal/imaging/firstboot"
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
