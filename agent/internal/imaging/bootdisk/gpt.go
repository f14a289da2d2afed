package bootdisk

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/diskfs/go-diskfs/partition/gpt"
	"github.com/google/uuid"

	"github.com/hostlease/hostlease/agent/internal/imaging/efi"
	"github.com/hostlease/hostlease/agent/internal/imaging/image"
)

// protectiveSizeAt is the place of the sector count in a protective MBR.
const protectiveSizeAt = 458

type gptTable struct{ *gpt.Table }

func readGPT(disk *os.File, sector int64) (gptTable, bool) {
	t, err := gpt.Read(disk, int(sector), int(sector))
	return gptTable{t}, err == nil
}

func (gptTable) reach() int64 { return math.MaxInt64 }

func (t gptTable) partitions() (all []partition) {
	for _, p := range t.Partitions {
		found := partition{Range: image.Range{Offset: int64(p.Start) * int64(t.LogicalSectorSize), Length: int64(p.Size)}, Index: p.Index, Name: p.Name}
		found.ExtendedBoot = p.Type == gpt.LinuxExtendedBoot
		if p.Type == gpt.EFISystemPartition {
			found.ESP = &efi.Entry{Partition: uint32(p.Index), StartSector: p.Start, Sectors: p.End - p.Start + 1, PartitionID: uuid.MustParse(p.GUID)}
		}
		all = append(all, found)
	}
	return all
}

func (t gptTable) fit(raw *os.File, drive image.Range, imageBytes, diskBytes int64) error {
	sector := int64(t.LogicalSectorSize)
	// Cutting first drops the backup GPT, which would stay in mid-disk.
	used := min(imageBytes, int64(t.LastDataSector()+1)*sector)
	for _, p := range t.partitions() {
		used = max(used, p.Offset+p.Length)
	}
	if drive.Length > 0 {
		last := slices.MaxFunc(t.Partitions, func(a, b *gpt.Partition) int { return a.Index - b.Index }).Index
		t.Partitions = append(t.Partitions, &gpt.Partition{
			Index: last + 1, Start: uint64(drive.Offset / sector), Size: driveBytes, Type: gpt.LinuxFilesystem, Name: driveName,
		})
	}
	t.Resize(uint64(diskBytes))
	err := cmp.Or(raw.Truncate(used), raw.Truncate(diskBytes), t.Write(raw, diskBytes))
	if err == nil && t.ProtectiveMBR && diskBytes/sector > math.MaxUint32 {
		_, err = raw.WriteAt(binary.LittleEndian.AppendUint32(nil, math.MaxUint32), protectiveSizeAt)
	}
	if err != nil {
		return fmt.Errorf("fit the image's GPT to the disk: %w", err)
	}
	return nil
}
