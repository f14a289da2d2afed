package reinstall

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/rootfs"
	"github.com/hostlease/hostlease/agent/internal/system/sysfs"
)

// plainFiles are the disks of a test root.
type plainFiles struct{ config *config.Config }

func (f plainFiles) find(path string) (disk, error) {
	tree, err := rootfs.Open(f.config.System())
	var name rootfs.Name
	var info fs.FileInfo
	if err == nil {
		defer tree.Close()
		name, err = tree.Resolve(path)
	}
	if err == nil {
		info, err = tree.Lstat(string(name))
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return disk{}, fmt.Errorf("is missing in the test root %s; write the path as seen from there", f.config.Root)
	case err != nil:
		return disk{}, err
	case !info.Mode().IsRegular():
		return disk{}, errors.New("is not a regular file, as it must be under a test root")
	}
	return disk{Node: tree.OnDisk(name), Bytes: info.Size() / sysfs.SectorBytes * sysfs.SectorBytes, SectorBytes: sysfs.SectorBytes}, nil
}

func (plainFiles) systemDisks(t Target) (disks, error) {
	d, err := t.find("image.disk", t.config.Image.Disk)
	return disks{d}, err
}

// install writes at once, since nothing runs from a file.
func (plainFiles) install(_ context.Context, t Target, p plan) error {
	if err := p.write(t.staged(rawFile), t.firmware(), func() {}); err != nil {
		return err
	}
	return p.erase(func() {})
}
