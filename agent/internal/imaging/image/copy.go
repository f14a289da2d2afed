package image

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const (
	// minHole is the least that is worth a command to the disk. Less is written as data.
	minHole = 256 << 10
	// maxHole keeps a disk that is slow to zero from holding up a cancellation.
	maxHole = 256 << 20
)

// Range is a run of bytes, at the same offset in the image and on the target.
type Range struct{ Offset, Length int64 }

// within returns the range's end, which every file must reach.
func (r Range) within(files ...*os.File) (int64, error) {
	for _, f := range files {
		size, err := f.Seek(0, io.SeekEnd)
		if err != nil {
			return 0, err
		}
		if r.Offset < 0 || r.Length < 0 || r.Length > size-r.Offset {
			return 0, fmt.Errorf("%s has %d bytes, so it cannot hold %d at offset %d", f.Name(), size, r.Length, r.Offset)
		}
	}
	return r.Offset + r.Length, nil
}

// Copy makes target equal raw over r, whatever it held. It neither syncs nor
// resizes, so both files must reach r's end. It moves their offsets.
func Copy(ctx context.Context, target, raw *os.File, r Range) error {
	end, err := r.within(target, raw)
	if err != nil {
		return err
	}
	buf := make([]byte, chunk)
	for at := r.Offset; at < end; {
		if err := ctx.Err(); err != nil {
			return err
		}
		data, err := raw.Seek(at, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			data = end
		} else if err != nil {
			return err
		}
		// Disks zero only whole sectors, so the edges go as data.
		if hole := (min(data, end, at+maxHole) - at) / page * page; at%page == 0 && hole >= minHole && zero(target, at, hole) {
			at += hole
			continue
		}
		part := buf[:min(chunk-at%chunk, end-at)]
		if _, err := raw.ReadAt(part, at); err != nil {
			return fmt.Errorf("read the staged image: %w", err)
		}
		// Zeros after the data are left for the next turn, as a hole.
		if used := len(part) - zeroTail(part); used > 0 && len(part)-used >= minHole {
			part = part[:used]
		}
		if _, err := target.WriteAt(part, at); err != nil {
			return err
		}
		// Only a hint: the disk starts now, and not at the caller's Sync.
		_ = unix.SyncFileRange(int(target.Fd()), at, int64(len(part)), unix.SYNC_FILE_RANGE_WRITE)
		at += int64(len(part))
	}
	return nil
}

// Zero makes r read as zeros. Like Copy, it does not sync.
func Zero(target *os.File, r Range) error {
	end, err := r.within(target)
	if err != nil || zero(target, r.Offset, r.Length) {
		return err
	}
	for at := r.Offset; at < end && err == nil; at += chunk {
		_, err = target.WriteAt(zeros[:min(chunk, end-at)], at)
	}
	return err
}

// zeroTail is the length of the whole pages of zeros that end data.
func zeroTail(data []byte) (n int) {
	for bytes.HasSuffix(data[:len(data)-n], zeros[:page]) {
		n += page
	}
	return n
}

// zero reports whether the kernel made a range read as zeros. Unlike a discard,
// both modes promise that, on disks as on files.
func zero(target *os.File, offset, length int64) bool {
	return unix.Fallocate(int(target.Fd()), unix.FALLOC_FL_KEEP_SIZE|unix.FALLOC_FL_PUNCH_HOLE, offset, length) == nil ||
		unix.Fallocate(int(target.Fd()), unix.FALLOC_FL_KEEP_SIZE|unix.FALLOC_FL_ZERO_RANGE, offset, length) == nil
}

// Compare reads r back from target's medium. Sync first: dirty pages stay cached.
func Compare(ctx context.Context, target, raw *os.File, r Range) error {
	end, err := r.within(target, raw)
	if err != nil {
		return err
	}
	// All of it, since the kernel keeps a page that reaches past the range given.
	if err := unix.Fadvise(int(target.Fd()), 0, 0, unix.FADV_DONTNEED); err != nil {
		return fmt.Errorf("drop the cache of %s: %w", target.Name(), err)
	}
	got, want := make([]byte, chunk), make([]byte, chunk)
	for at := r.Offset; at < end && ctx.Err() == nil; at += chunk {
		n := min(chunk, end-at)
		if _, err := target.ReadAt(got[:n], at); err != nil {
			return err
		}
		if _, err := raw.ReadAt(want[:n], at); err != nil {
			return fmt.Errorf("read the staged image: %w", err)
		}
		if !bytes.Equal(got[:n], want[:n]) {
			return fmt.Errorf("%s differs from the image in the %d bytes at offset %d; the disk may be failing", target.Name(), n, at)
		}
	}
	return ctx.Err()
}
