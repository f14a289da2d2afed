// Package sysfs reads what the kernel and udev know of block devices.
package sysfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// SectorBytes is sysfs's unit, whatever the disk's is.
const SectorBytes = 512

// Device is a block device's own folder in sysfs.
type Device string

// ErrNotBlock reads on from a path.
var ErrNotBlock = errors.New("is not a block device")

// At returns the device that a node in /dev stands for.
func At(node string) (Device, error) {
	info, err := os.Stat(node)
	if err != nil {
		return "", err
	}
	return Of(info)
}

func Of(info fs.FileInfo) (Device, error) {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || info.Mode().Type() != fs.ModeDevice {
		return "", ErrNotBlock
	}
	folder, err := filepath.EvalSymlinks(fmt.Sprintf("/sys/dev/block/%d:%d", unix.Major(stat.Rdev), unix.Minor(stat.Rdev)))
	return Device(folder), err
}

func (b Device) Name() string            { return filepath.Base(string(b)) }
func (b Device) Node() string            { return "/dev/" + strings.ReplaceAll(b.Name(), "!", "/") }
func (b Device) Path(name string) string { return filepath.Join(string(b), name) }

// Read returns nothing for an attribute that this kind of device lacks.
func (b Device) Read(name string) string {
	text, _ := os.ReadFile(b.Path(name))
	return strings.TrimSpace(string(text))
}

func (b Device) Number(name string) int64 {
	n, _ := strconv.ParseInt(b.Read(name), 10, 64)
	return n
}

// Glob follows the links that match.
func Glob(pattern string) (blocks []Device) {
	links, _ := filepath.Glob(pattern) // fails only on a bad pattern
	for _, link := range links {
		if folder, err := filepath.EvalSymlinks(link); err == nil {
			blocks = append(blocks, Device(folder))
		}
	}
	return blocks
}

// Partitions is empty for a device that has none.
func (b Device) Partitions() (all []Device) {
	files, _ := filepath.Glob(b.Path("*/partition")) // fails only on a bad pattern
	for _, file := range files {
		all = append(all, Device(filepath.Dir(file)))
	}
	return all
}

// Extent returns where on its disk the device lies, in bytes.
func (b Device) Extent() (start, length int64) {
	return b.Number("start") * SectorBytes, b.Number("size") * SectorBytes
}

// Stack lists the device and all that is built on it, each after what it carries.
func (b Device) Stack() (all []Device) {
	for _, above := range append(b.Partitions(), Glob(b.Path("holders/*"))...) {
		all = Union(all, above.Stack())
	}
	return append(all, b)
}

func Union(all, more []Device) []Device {
	for _, b := range more {
		if !slices.Contains(all, b) {
			all = append(all, b)
		}
	}
	return all
}

func (b Device) IsMapped() bool { return b.Read("dm/name") != "" }
func (b Device) IsArray() bool  { return b.Read("md/array_state") != "" }

func (b Device) WorldWideID() string { return b.Read("wwid") + b.Read("device/wwid") }

// Whole is the disk of a partition, and any other device itself.
func (b Device) Whole() Device {
	if b.Read("partition") != "" {
		return Device(filepath.Dir(string(b)))
	}
	return b
}

// Udev returns the values after a prefix in udev's record of the device.
func (b Device) Udev(database, prefix string) (values []string) {
	record, _ := os.ReadFile(filepath.Join(database, "b"+b.Read("dev"))) // without udev there is no name in /dev/disk either
	for line := range strings.Lines(string(record)) {
		if value, ok := strings.CutPrefix(line, prefix); ok {
			values = append(values, strings.TrimSpace(value))
		}
	}
	return values
}

func (b Device) Property(database, name string) string {
	return strings.Join(b.Udev(database, "E:"+name+"="), "")
}

// Backs looks at the source too, since btrfs gives its mounts numbers of its own.
func (b Device) Backs(m *mountinfo.Info) bool {
	if strings.HasPrefix(m.Source, "/dev/") {
		if source, _ := At(m.Source); source == b {
			return true
		}
	}
	return b.Read("dev") == fmt.Sprintf("%d:%d", m.Major, m.Minor)
}
