package reinstall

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

// sysfsSector is sysfs's unit, whatever the disk's is.
const sysfsSector = 512

// block is a block device's own folder in sysfs.
type block string

func blockAt(node string) (block, error) {
	info, err := os.Stat(node)
	if err != nil {
		return "", err
	}
	return blockOf(info)
}

func blockOf(info fs.FileInfo) (block, error) {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || info.Mode().Type() != fs.ModeDevice {
		return "", errors.New("is not a block device; name one of the disks in /dev/disk/by-id")
	}
	folder, err := filepath.EvalSymlinks(fmt.Sprintf("/sys/dev/block/%d:%d", unix.Major(stat.Rdev), unix.Minor(stat.Rdev)))
	return block(folder), err
}

func (b block) name() string            { return filepath.Base(string(b)) }
func (b block) node() string            { return "/dev/" + strings.ReplaceAll(b.name(), "!", "/") }
func (b block) path(name string) string { return filepath.Join(string(b), name) }

// read returns nothing for an attribute that this kind of device lacks.
func (b block) read(name string) string {
	text, _ := os.ReadFile(b.path(name))
	return strings.TrimSpace(string(text))
}

func (b block) number(name string) int64 {
	n, _ := strconv.ParseInt(b.read(name), 10, 64)
	return n
}

func linked(pattern string) (blocks []block) {
	links, _ := filepath.Glob(pattern) // fails only on a bad pattern
	for _, link := range links {
		if folder, err := filepath.EvalSymlinks(link); err == nil {
			blocks = append(blocks, block(folder))
		}
	}
	return blocks
}

func (b block) partitions() []block {
	return slices.DeleteFunc(linked(b.path(b.name()+"*")), func(p block) bool { return p.read("partition") == "" })
}

// stack lists the device and all that is built on it, each after what it carries.
func (b block) stack() (all []block) {
	for _, above := range append(b.partitions(), linked(b.path("holders/*"))...) {
		all = union(all, above.stack())
	}
	return append(all, b)
}

func union(all, more []block) []block {
	for _, b := range more {
		if !slices.Contains(all, b) {
			all = append(all, b)
		}
	}
	return all
}

func (b block) mapped() bool { return b.read("dm/name") != "" }
func (b block) array() bool  { return b.read("md/array_state") != "" }

func (b block) worldWideID() string { return b.read("wwid") + b.read("device/wwid") }

// whole is the disk of a partition, and any other device itself.
func (b block) whole() block {
	if b.read("partition") != "" {
		return block(filepath.Dir(string(b)))
	}
	return b
}

// udev returns the values after a prefix in udev's record of the device.
func (b block) udev(database, prefix string) (values []string) {
	record, _ := os.ReadFile(filepath.Join(database, "b"+b.read("dev"))) // without udev there is no name in /dev/disk either
	for line := range strings.Lines(string(record)) {
		if value, ok := strings.CutPrefix(line, prefix); ok {
			values = append(values, strings.TrimSpace(value))
		}
	}
	return values
}

func (b block) property(database, name string) string {
	return strings.Join(b.udev(database, "E:"+name+"="), "")
}

// backs looks at the source too, since btrfs gives its mounts numbers of its own.
func (b block) backs(m *mountinfo.Info) bool {
	if strings.HasPrefix(m.Source, "/dev/") {
		if source, _ := blockAt(m.Source); source == b {
			return true
		}
	}
	return b.read("dev") == fmt.Sprintf("%d:%d", m.Major, m.Minor)
}
