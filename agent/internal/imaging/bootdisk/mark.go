package bootdisk

import (
	"os"

	"github.com/hostlease/hostlease/agent/internal/imaging/image"
)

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
