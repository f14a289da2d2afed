package reinstall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/hostlease/hostlease/agent/internal/imaging/efi"
	"github.com/hostlease/hostlease/agent/internal/imaging/image"
	"github.com/hostlease/hostlease/agent/internal/system/sysfs"
)

// open claims the disk, if it is still the one that was planned for.
func (d disk) open() (*os.File, error) {
	file, err := image.OpenTarget(d.Node)
	if err != nil || d.Block == "" {
		return file, err
	}
	info, err := file.Stat()
	if err == nil {
		b, _ := sysfs.Of(info)
		if diskOf(b) != d {
			err = fmt.Errorf("%s is no longer the disk that image.disk named", d.Node)
		} else if err = checkWritable(b); err == nil {
			return file, nil
		} else {
			err = fmt.Errorf("%s %w", d.Node, err)
		}
	}
	return nil, errors.Join(err, file.Close())
}

// open claims all the disks, or none.
func (ds disks) open() (files []*os.File, _ error) {
	for _, d := range ds {
		file, err := d.open()
		if err != nil {
			return nil, errors.Join(err, closeAll(files))
		}
		files = append(files, file)
	}
	return files, nil
}

func closeAll(files []*os.File) (err error) {
	for _, file := range files {
		err = errors.Join(err, file.Close())
	}
	return err
}

// write makes the host boot the new system, and no other. It does all that can fail
// before the first byte changes. From then on only a stall may end it, by a kill,
// so it takes no context. It may be repeated.
func (p plan) write(rawPath string, firmware efi.Variables, progress func()) error {
	raw, err := os.Open(rawPath)
	if err != nil {
		return err
	}
	defer raw.Close()
	files, err := p.disks().open()
	if err != nil {
		return err
	}
	defer closeAll(files) //nolint:errcheck // each step is synced
	target := files[0]
	var entry efi.Number
	if p.Layout.Entry != nil {
		if entry, err = firmware.Add(*p.Layout.Entry); err != nil {
			return fmt.Errorf("add a UEFI boot entry: %w; make room with 'efibootmgr'", err)
		}
	}

	// A half-written disk must not pass for a member of the old mirror. If that
	// cannot be seen to, the image has a try all the same.
	edgesErr := zeroRanges(target, p.Disk.edges(), progress)
	if p.eraseFirst {
		for i, other := range p.Others {
			if err := zeroRanges(files[1+i], other.outside(nil), progress); err != nil {
				return err
			}
		}
		if err := zeroRanges(target, p.Disk.outside(p.Layout.Ranges), progress); err != nil {
			return err
		}
	}
	for _, do := range []func(context.Context, *os.File, *os.File, image.Range) error{image.Copy, image.Compare} {
		for step := range steps(p.Layout.Ranges) {
			if err := cmp.Or(do(context.Background(), target, raw, step), target.Sync()); err != nil {
				return fmt.Errorf("%w; %s is partly overwritten, and has left any mirror that it was in", err, p.Disk.Node)
			}
			progress()
		}
	}
	// Only now, so that a mirror's other member still boots if the write fails.
	for i, other := range p.Others {
		err = errors.Join(err, zeroRanges(files[1+i], other.edges(), progress))
	}
	if p.Layout.Entry != nil {
		err = errors.Join(err, firmware.Prefer(entry))
	}
	return errors.Join(edgesErr, err)
}
