package reinstall

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/imaging/bootdisk"
	"github.com/hostlease/hostlease/agent/internal/imaging/image"
)

const (
	// edgeBytes holds the signatures at either end of a disk or a partition.
	edgeBytes = 8 << 20

	// What a disk writes in a second, for an estimate.
	spinningSpeed = 150 << 20
	flashSpeed    = 400 << 20
)

// erase zeroes all that the image does not cover. A signature can lie anywhere,
// and Ignition reuses a file system that it finds, so nothing less is safe.
//
// That may take hours. It comes after write, so that a power cut leaves a host
// that boots without the user's data, and whose mark tells of it.
func (p plan) erase(progress func()) error {
	all := p.disks()
	files, err := all.open()
	if err != nil {
		return err
	}
	defer closeAll(files) //nolint:errcheck // each step is synced
	if p.Erase != config.QuickErase {
		errs := make([]error, len(all))
		var wg sync.WaitGroup
		for i, d := range all {
			var keep []image.Range
			if d == p.Disk {
				keep = p.Layout.Ranges
			}
			wg.Go(func() { errs[i] = zeroRanges(files[i], d.outside(keep), progress) })
		}
		wg.Wait()
		if err := errors.Join(errs...); err != nil {
			return err
		}
	}
	return p.Layout.MarkErased(files[0])
}

func zeroRanges(target *os.File, ranges []image.Range, progress func()) error {
	for step := range steps(ranges) {
		if err := cmp.Or(image.Zero(target, step), target.Sync()); err != nil {
			return fmt.Errorf("erase %s at %d MiB: %w; the disk may be failing", target.Name(), step.Offset>>20, err)
		}
		progress()
	}
	return nil
}

// outside returns the rest of the disk, given ranges in ascending order.
func (d disk) outside(ranges []image.Range) (rest []image.Range) {
	var at int64
	for _, r := range slices.Concat(ranges, []image.Range{{Offset: d.Bytes}}) {
		rest = append(rest, image.Range{Offset: at, Length: r.Offset - at})
		at = r.Offset + r.Length
	}
	return rest
}

// edges asks the kernel, which keeps the old partitions when their table is overwritten.
func (d disk) edges() (edges []image.Range) {
	add := func(start, size int64) {
		length := min(edgeBytes, size)
		edges = append(edges, image.Range{Offset: start, Length: length}, image.Range{Offset: start + size - length, Length: length})
	}
	add(0, d.Bytes)
	if d.Block != "" {
		for _, partition := range d.Block.Partitions() {
			add(partition.Extent())
		}
	}
	return edges
}

// eraseTime counts nothing for flash that zeroes by itself. A platter has to be written either way.
func (d disk) eraseTime() time.Duration {
	switch {
	case d.Block == "":
		return 0
	case d.Block.Read("queue/rotational") == "1":
		return time.Duration(d.Bytes/spinningSpeed) * time.Second
	case d.Block.Number("queue/write_zeroes_max_bytes") == 0:
		return time.Duration(d.Bytes/flashSpeed) * time.Second
	}
	return 0
}

func (p plan) markUnerased(rawPath string) error {
	raw, err := os.OpenFile(rawPath, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	return cmp.Or(p.Layout.MarkUnerased(raw), raw.Close())
}

// unerased looks for the mark on the running system's disk.
func (t Target) unerased() (bool, error) {
	found, err := t.medium.systemDisks(t)
	if err != nil {
		return false, err
	}
	for _, d := range found {
		file, err := os.Open(d.Node)
		if err != nil {
			return false, err
		}
		marked := bootdisk.Unerased(file, d.SectorBytes)
		file.Close()
		if marked {
			return true, nil
		}
	}
	return false, nil
}
