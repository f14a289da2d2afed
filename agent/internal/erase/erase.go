// Package erase destroys all that a disk holds, and verifies that.
//
// It uses the drive's own erase where that reaches this disk alone, and otherwise
// overwrites it. A drive whose own erase fails is an error: an overwrite would miss
// its spare blocks. ATA's erase is never used, since an interrupted one locks the drive.
package erase

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/lease"
)

const (
	chunkBytes = 1 << 20
	// stepBytes is the unit of progress. Each is synced, or the last would wait for all.
	stepBytes = 64 << 20

	markerBytes = 4096
	markerCount = 1024
)

// Disks erases them all at once, and returns those that are done even if another fails.
// The caller holds each exclusively. progress is called from several goroutines while the work goes on.
func Disks(ctx context.Context, files []*os.File, progress func()) (erased []lease.ErasedDisk, first error) {
	records, errs := make([]lease.ErasedDisk, len(files)), make([]error, len(files))
	var wg sync.WaitGroup
	for i, file := range files {
		wg.Go(func() { records[i], errs[i] = disk{file, progress}.erase(ctx, nvmeOf(file, progress)) })
	}
	wg.Wait()
	for i, err := range errs {
		if err != nil {
			first = cmp.Or(first, fmt.Errorf("erase %s: %w", files[i].Name(), err))
		} else {
			erased = append(erased, records[i])
		}
	}
	return erased, first
}

type disk struct {
	*os.File
	progress func()
}

// erase takes nil for a disk that is no NVMe namespace.
func (d disk) erase(ctx context.Context, drive *nvme) (lease.ErasedDisk, error) {
	began := time.Now()
	size, err := d.Seek(0, io.SeekEnd)
	if err != nil || size < markerBytes {
		return lease.ErasedDisk{}, cmp.Or(err, fmt.Errorf("it has only %d bytes", size))
	}
	method := lease.Overwrite
	if drive != nil {
		if err := drive.settle(ctx, d.readable); err != nil {
			return lease.ErasedDisk{}, fmt.Errorf("get the drive ready: %w", err)
		}
		if method, err = drive.choose(); err != nil {
			return lease.ErasedDisk{}, fmt.Errorf("ask the drive what it can do: %w", err)
		}
	}
	if method == lease.Overwrite {
		err = d.overwrite(ctx, size)
	} else {
		err = d.withMarkers(size, func() error { return drive.erase(ctx, method) })
	}
	if err != nil {
		return lease.ErasedDisk{}, fmt.Errorf("%s: %w", method, err)
	}
	return lease.ErasedDisk{Name: d.Name(), Method: method, Finished: time.Now().UTC().Truncate(time.Second), Duration: time.Since(began)}, nil
}

func (d disk) readable() bool {
	_, err := d.ReadAt(make([]byte, markerBytes), 0)
	return err == nil
}

// overwrite writes real zeros, since a disk may take a request to zero as leave to unmap.
func (d disk) overwrite(ctx context.Context, size int64) error {
	zeros, found := make([]byte, chunkBytes), make([]byte, chunkBytes)
	err := d.eachChunk(ctx, size, func(at, n int64) error {
		_, err := d.WriteAt(zeros[:n], at)
		return err
	})
	if err != nil {
		return err
	}
	return d.eachChunk(ctx, size, func(at, n int64) error {
		_, err := d.ReadAt(found[:n], at)
		if err == nil && !bytes.Equal(found[:n], zeros[:n]) {
			err = fmt.Errorf("the zeros from byte %d do not read back", at)
		}
		return err
	})
}

func (d disk) eachChunk(ctx context.Context, size int64, do func(at, n int64) error) error {
	for at := int64(0); at < size; {
		n := min(chunkBytes, size-at)
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := do(at, n); err != nil {
			return err
		}
		if at += n; at%stepBytes == 0 || at == size {
			if err := d.flush(); err != nil {
				return err
			}
			d.progress()
		}
	}
	return nil
}

// flush makes the next read come from the disk.
func (d disk) flush() error {
	if err := d.Sync(); err != nil {
		return err
	}
	if err := unix.IoctlSetInt(int(d.Fd()), unix.BLKFLSBUF, 0); !errors.Is(err, unix.ENOTTY) { // as for a plain file
		return err
	}
	return nil
}

// withMarkers checks an erase after which the disk may read as anything.
func (d disk) withMarkers(size int64, erase func() error) error {
	marker, places := make([]byte, markerBytes), markerPlaces(size)
	rand.Read(marker)
	for _, at := range places {
		if _, err := d.WriteAt(marker, at); err != nil {
			return err
		}
	}
	if n, err := d.count(marker, places); err != nil || n != len(places) {
		return cmp.Or(err, errors.New("the markers that check the erase do not read back"))
	}
	if err := erase(); err != nil {
		return err
	}
	if n, err := d.count(marker, places); err != nil || n > 0 {
		return cmp.Or(err, fmt.Errorf("the drive says that it is done, but %d of %d markers are still there", n, len(places)))
	}
	return nil
}

// markerPlaces are spread evenly, from the first block to the last.
func markerPlaces(size int64) (places []int64) {
	blocks := size / markerBytes
	n := min(markerCount, blocks)
	for i := range n {
		places = append(places, i*(blocks-1)/max(n-1, 1)*markerBytes)
	}
	return places
}

func (d disk) count(marker []byte, places []int64) (n int, _ error) {
	if err := d.flush(); err != nil {
		return 0, err
	}
	found := make([]byte, len(marker))
	for _, at := range places {
		if _, err := d.ReadAt(found, at); err != nil {
			return 0, err
		}
		if d.progress(); bytes.Equal(found, marker) {
			n++
		}
	}
	return n, nil
}
