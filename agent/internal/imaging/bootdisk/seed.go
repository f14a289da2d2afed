package bootdisk

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"path"
	"slices"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/fat32"
	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/imaging/firstboot"
	"github.com/hostlease/hostlease/agent/internal/imaging/image"
)

// driveLabel is what cloud-init and Ignition look for.
const driveLabel = "config-2"

// Seed adds the first-boot data to a prepared image. It may be repeated.
func (l Layout) Seed(ctx context.Context, raw *os.File, data firstboot.Data) error {
	if l.Boot == (image.Range{}) {
		files := data.Drive
		if data.Network != nil {
			network, err := data.Network(l.findRenderer(ctx, raw))
			if err != nil {
				return err
			}
			files = slices.Concat(files, network)
		}
		if err := l.writeDrive(raw, files); err != nil {
			return fmt.Errorf("make the config drive, which holds %d MiB: %w", driveBytes/mebibyte, err)
		}
		return nil
	}
	err := volume{Range: l.Boot, raw: raw, kind: ext4}.mounted(ctx, readWrite, func(root *os.Root) error {
		for _, f := range append([]firstboot.File{{Path: "ignition/config.ign", Data: data.Ignition}}, data.Boot...) {
			if err := cmp.Or(root.MkdirAll(path.Dir(f.Path), 0o700), root.WriteFile(f.Path, f.Data, 0o600)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("put Ignition's config of %d MiB in the image's boot partition: %w; it needs that much space, and a kernel that can mount it",
			len(data.Ignition)/mebibyte+1, err)
	}
	return nil
}

// HasData reports whether a disk has a config drive that has not been wiped.
func HasData(disk *os.File, sectorBytes int64) bool {
	number, drive := FindDrive(disk, sectorBytes)
	boot := make([]byte, 512)
	_, err := disk.ReadAt(boot, drive.Offset)
	return number != 0 && err == nil && bytes.Contains(boot, []byte(driveLabel))
}

func (l Layout) writeDrive(raw *os.File, files []firstboot.File) error {
	if err := unix.Fallocate(int(raw.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, l.Drive.Offset, l.Drive.Length); err != nil {
		return err
	}
	drive, err := fat32.Create(file.New(raw, false), l.Drive.Length, l.Drive.Offset, l.SectorBytes, driveLabel, false)
	if err != nil {
		return err
	}
	for _, f := range files {
		if err := drive.Mkdir(path.Dir("/" + f.Path)); err != nil {
			return err
		}
		out, err := drive.OpenFile("/"+f.Path, os.O_CREATE|os.O_RDWR)
		if err != nil {
			return err
		}
		if _, err := out.Write(f.Data); err != nil {
			return err
		}
		if err := out.Close(); err != nil {
			return err
		}
	}
	return mendParents(raw, l.Drive.Offset)
}

// mendParents sets the ".." of each folder in a FAT32's root to cluster 0, as
// the format demands. go-diskfs writes the root's own cluster there.
// It reads one cluster of the root, which holds all of a config drive's.
func mendParents(raw *os.File, start int64) error {
	const entryBytes, attributesAt, highAt, lowAt, folder = 32, 11, 20, 26, 0x10
	boot := make([]byte, 512)
	if _, err := raw.ReadAt(boot, start); err != nil {
		return err
	}
	short := func(b []byte) int64 { return int64(binary.LittleEndian.Uint16(b)) }
	long := func(b []byte) int64 { return int64(binary.LittleEndian.Uint32(b)) }
	sectorBytes, clusterSectors, reserved := short(boot[11:]), int64(boot[13]), short(boot[14:])
	tables, tableSectors, rootCluster := int64(boot[16]), long(boot[36:]), long(boot[44:])
	place := func(cluster int64) int64 {
		return start + (reserved+tables*tableSectors+(cluster-2)*clusterSectors)*sectorBytes
	}
	root := make([]byte, clusterSectors*sectorBytes)
	if _, err := raw.ReadAt(root, place(rootCluster)); err != nil {
		return err
	}
	for entry := range slices.Chunk(root, entryBytes) {
		if entry[attributesAt]&folder == 0 {
			continue
		}
		parent := place(short(entry[highAt:])<<16|short(entry[lowAt:])) + entryBytes
		if _, err := raw.WriteAt([]byte{0, 0}, parent+lowAt); err != nil {
			return err
		}
	}
	return nil
}
