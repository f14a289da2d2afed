package image

import (
	"bytes"
	"fmt"
	"os"
)

// page is the smallest hole.
const page = 4 << 10

var zeros [chunk]byte

func (s *staging) fits(size int64) error {
	if s.limits.Disk > 0 && size > s.limits.Disk {
		return fmt.Errorf("%w: it unpacks to at least %d bytes, and there is room for %d; use a smaller image or a larger disk", ErrDisk, size, s.limits.Disk)
	}
	return nil
}

// fitsPacked ends an endless stream. Tables and snapshots can make a qcow2 larger than its disk.
func (s *staging) fitsPacked(size int64) error {
	if (size-64<<20)/2 > s.limits.Disk {
		return s.fits(size)
	}
	return nil
}

// store writes the pages of data that are not all zeros.
func (s *staging) store(f *os.File, data []byte, offset int64) error {
	run := func(from int, zero bool) int {
		for from < len(data) {
			to := min(from+page, len(data))
			if bytes.Equal(data[from:to], zeros[:to-from]) != zero {
				break
			}
			from = to
		}
		return from
	}
	for from := run(0, true); from < len(data); {
		to := run(from, false)
		if s.allocated += int64(to-from+page-1) / page * page; s.limits.Memory > 0 && s.allocated > s.limits.Memory {
			return fmt.Errorf("%w: it needs more than %s; use a smaller image or a host with more free memory", ErrMemory, Size(s.limits.Memory))
		}
		if _, err := f.WriteAt(data[from:to], offset+int64(from)); err != nil {
			return err
		}
		from = run(to, true)
	}
	return nil
}

// unnamedFile makes a file that no crash leaves behind.
func unnamedFile(dir string) (*os.File, error) {
	f, err := os.CreateTemp(dir, ".hostlease-image-")
	if err != nil {
		return nil, err
	}
	return f, os.Remove(f.Name())
}
