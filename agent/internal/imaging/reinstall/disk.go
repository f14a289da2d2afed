package reinstall

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"

	"github.com/hostlease/hostlease/agent/internal/rootfs"
)

// disk is what must still be the same when the write begins.
type disk struct {
	Node        string `json:"node"`
	Bytes       int64  `json:"bytes"`
	SectorBytes int64  `json:"sectorBytes"`
	// Block is empty for a file under a test root.
	Block block `json:"block,omitempty"`
	// Identity has the device's number, serial and place in the order of arrival.
	Identity string `json:"identity,omitempty"`
}

// same sees through two paths to one disk. To erase the second would undo the write to the first.
func (d disk) same(other disk) bool {
	return d == other || d.Block != "" && d.Block.worldWideID() != "" && d.Block.worldWideID() == other.Block.worldWideID()
}

const udevDatabase = "/run/udev/data"

// assembled matches devices that a shutdown takes apart.
var assembled = regexp.MustCompile(`^(dm-|md|loop|nbd|rbd|drbd|zram|bcache|zd)\d`)

// disks are all that a reinstall may write, with image.disk first.
type disks []disk

// stack lists the disks and all that is built on them, each after what it carries.
func (ds disks) stack() (all []block) {
	for _, d := range ds {
		if d.Block != "" {
			all = union(all, d.Block.stack())
		}
	}
	return all
}

func (t Target) findDisks() (disks, error) {
	if t.disk == "" {
		return nil, errors.New("image.disk is not set; name the system's disk in agent.yaml")
	}
	first, err := t.find("image.disk", t.disk)
	if err != nil {
		return nil, err
	}
	found := disks{first}
	for i, path := range t.config.Image.WipeDisks {
		key := fmt.Sprintf("image.wipeDisks[%d]", i)
		d, err := t.find(key, path)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(found, d.same) {
			return nil, fmt.Errorf("%s %s is a disk that is named before it; remove it", key, path)
		}
		found = append(found, d)
	}
	if !t.real() {
		return found, nil
	}
	mounts, err := mountinfo.GetMounts(nil)
	if err != nil {
		return nil, err
	}
	if err := first.Block.checkHoldsSystem(mounts); err != nil {
		return nil, fmt.Errorf("image.disk %s %w", t.disk, err)
	}
	return found, cmp.Or(found.checkArrays(udevDatabase, linked("/sys/class/block/*")), found.checkHolders())
}

func (t Target) find(key, path string) (d disk, err error) {
	if t.real() {
		d, err = findDevice(path)
	} else {
		d, err = t.findFile(path)
	}
	if errors.Is(err, os.ErrNotExist) {
		if err = errors.New("is missing; name one of the disks in /dev/disk/by-id"); !t.real() {
			err = fmt.Errorf("is missing in the test root %s; write the path as seen from there", t.root)
		}
	}
	if err != nil {
		return d, fmt.Errorf("%s %s %w", key, path, err)
	}
	return d, nil
}

func (t Target) findFile(path string) (disk, error) {
	tree, err := rootfs.Open(t.root)
	if err != nil {
		return disk{}, err
	}
	defer tree.Close()
	name, err := tree.Resolve(path)
	if err != nil {
		return disk{}, err
	}
	info, err := tree.Lstat(string(name))
	if err != nil {
		return disk{}, err
	}
	if !info.Mode().IsRegular() {
		return disk{}, errors.New("is not a regular file, as it must be under a test root")
	}
	return disk{Node: tree.OnDisk(name), Bytes: info.Size() / sysfsSector * sysfsSector, SectorBytes: sysfsSector}, nil
}

func findDevice(path string) (disk, error) {
	b, err := blockAt(path)
	if err != nil {
		return disk{}, err
	}
	return b.disk(), cmp.Or(checkUnambiguous(udevDatabase, path), b.checkWritable())
}

func (b block) disk() disk {
	return disk{
		Node: b.node(), Bytes: b.number("size") * sysfsSector, SectorBytes: b.number("queue/logical_block_size"), Block: b,
		Identity: strings.Join([]string{b.read("dev"), b.read("diskseq"), b.read("wwid"), b.read("device/wwid"), b.read("serial")}, "|"),
	}
}

// checkUnambiguous asks udev, whose link leads to whichever disk came last.
func checkUnambiguous(database, link string) error {
	var claimants []string
	records, _ := filepath.Glob(filepath.Join(database, "b*")) // fails only on a bad pattern
	for _, record := range records {
		text, _ := os.ReadFile(record) // the device has gone
		if slices.Contains(strings.Split(string(text), "\n"), "S:"+strings.TrimPrefix(filepath.Clean(link), "/dev/")) {
			claimants = append(claimants, strings.TrimPrefix(filepath.Base(record), "b"))
		}
	}
	if len(claimants) > 1 {
		return fmt.Errorf("is ambiguous: the devices %s all have that name; use one in /dev/disk/by-path", strings.Join(claimants, " and "))
	}
	return nil
}

func (b block) checkWritable() error {
	controllers, _ := filepath.Glob(b.path("device/nvme*/transport")) // fails only on a bad pattern
	remote := slices.ContainsFunc(append(controllers, b.path("device/transport")), func(path string) bool {
		transport, _ := os.ReadFile(path) // only NVMe has one
		return slices.Contains([]string{"tcp", "rdma"}, strings.TrimSpace(string(transport)))
	})
	switch {
	case b.read("partition") != "":
		return errors.New("is a partition; name a whole disk")
	case assembled.MatchString(b.name()):
		return fmt.Errorf("is %s, which a shutdown takes apart; name a plain disk, such as a member of the mirror", b.name())
	case remote || strings.Contains(string(b), "/session"):
		return errors.New("is reached over the network, which a shutdown stops; name a local disk")
	case b.read("ro") == "1":
		return errors.New("is read-only; see 'blockdev --getro'")
	}
	return nil
}

// checkHoldsSystem keeps a slip in the config from costing a data disk.
func (b block) checkHoldsSystem(mounts []*mountinfo.Info) error {
	for _, m := range mounts {
		if (m.Mountpoint == "/" || m.Mountpoint == "/sysroot") && slices.ContainsFunc(b.stack(), func(on block) bool { return on.backs(m) }) {
			return nil
		}
	}
	return errors.New("does not hold the running system; name the disk that 'lsblk' shows under /")
}
