package reinstall

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/hostlease/hostlease/agent/internal/efi"
	"github.com/hostlease/hostlease/agent/internal/image"
)

// open claims the disk, if it is still the one that was planned for.
func (d disk) open() (*os.File, error) {
	file, err := image.OpenTarget(d.Node)
	if err != nil || d.Block == "" {
		return file, err
	}
	info, err := file.Stat()
	if err == nil {
		b, _ := blockOf(info)
		if b.disk() != d {
			err = fmt.Errorf("%s is no longer the disk that image.disk named", d.Node)
		} else if err = b.checkWritable(); err == nil {
			return file, nil
		} else {
			err = fmt.Errorf("%s %w", d.Node, err)
		}
	}
	return nil, errors.Join(err, file.Close())
}

// write does all that can fail before the first byte changes. From then on
// nothing may stop it, so it takes no context. It may be repeated.
func (p plan) write(rawPath string, firmware efi.Variables) error {
	raw, err := os.Open(rawPath)
	if err != nil {
		return err
	}
	defer raw.Close()
	target, err := p.Disk.open()
	if err != nil {
		return err
	}
	defer target.Close()
	var entry efi.Number
	if p.Layout.Entry != nil {
		if entry, err = firmware.Add(*p.Layout.Entry); err != nil {
			return fmt.Errorf("add a UEFI boot entry: %w; make room with 'efibootmgr'", err)
		}
	}

	each := func(do func(context.Context, *os.File, *os.File, image.Range) error) error {
		for _, r := range p.Layout.Ranges {
			if err := do(context.Background(), target, raw, r); err != nil {
				return err
			}
		}
		return target.Sync()
	}
	if err := each(image.Copy); err != nil {
		return err
	}
	if err := each(image.Compare); err != nil {
		return err
	}
	if p.Layout.Entry == nil {
		return nil
	}
	return firmware.Prefer(entry)
}
