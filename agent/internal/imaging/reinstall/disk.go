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

	"github.com/hostlease/hostlease/agent/internal/system/sysfs"
)

// disk is what must still be the same when the write begins.
type disk struct {
	Node        string `json:"node"`
	Bytes       int64  `json:"bytes"`
	SectorBytes int64  `json:"sectorBytes"`
	// Block is empty for a file under a test root.
	Block sysfs.Device `json:"block,omitempty"`
	// Identity has the device's number, serial and place in the order of arrival.
	Identity string `json:"identity,omitempty"`
}

// same sees through two paths to one disk. To erase the second would undo the write to the first.
func (d disk) same(other disk) bool {
	return d == other || d.Block != "" && d.Block.WorldWideID() != "" && d.Block.WorldWideID() == other.Block.WorldWideID()
}

const udevDatabase = "/run/udev/data"

// assembled matches devices that a shutdown takes apart.
var assembled = regexp.MustCompile(`^(dm-|md|loop|nbd|rbd|drbd|zram|bcache|zd)\d`)

// disks are all that a reinstall may write, with image.disk first.
type disks []disk

// stack lists the disks and all that is built on them, each after what it carries.
func (ds disks) stack() (all []sysfs.Device) {
	for _, d := range ds {
		if d.Block != "" {
			all = sysfs.Union(all, d.Block.Stack())
		}
	}
	return all
}

func (t Target) findDisks() (disks, error) {
	if t.config.Image.Disk == "" {
		return nil, errors.New("image.disk is not set; name the system's disk in agent.yaml")
	}
	first, err := t.find("image.disk", t.config.Image.Disk)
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
	if t.fromMedium {
		return found, nil
	}
	return found, t.config.System().Do(func() error { return t.checkLayout(found) })
}

func (t Target) checkLayout(found disks) error {
	mounts, err := mountinfo.GetMounts(nil)
	if err != nil {
		return err
	}
	if err := checkHoldsSystem(found[0].Block, mounts); err != nil {
		return fmt.Errorf("image.disk %s %w", t.config.Image.Disk, err)
	}
	return cmp.Or(found.checkArrays(udevDatabase, sysfs.Glob("/sys/class/block/*")), found.checkHolders())
}

func (t Target) find(key, path string) (disk, error) {
	d, err := t.medium.find(path)
	if err != nil {
		return d, fmt.Errorf("%s %s %w", key, path, err)
	}
	return d, nil
}

// devices are the disks of the machine itself.
type devices struct{}

func (devices) find(path string) (disk, error) {
	b, err := sysfs.At(path)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return disk{}, errors.New("is missing; name one of the disks in /dev/disk/by-id")
	case errors.Is(err, sysfs.ErrNotBlock):
		return disk{}, fmt.Errorf("%w; name one of the disks in /dev/disk/by-id", err)
	case err != nil:
		return disk{}, err
	}
	return diskOf(b), cmp.Or(checkWritable(b), checkUnambiguous(udevDatabase, path))
}

func diskOf(b sysfs.Device) disk {
	return disk{
		Node: b.Node(), Bytes: b.Number("size") * sysfs.SectorBytes, SectorBytes: b.Number("queue/logical_block_size"), Block: b,
		Identity: strings.Join([]string{b.Read("dev"), b.Read("diskseq"), b.Read("wwid"), b.Read("device/wwid"), b.Read("serial")}, "|"),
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

var multipathID = regexp.MustCompile(`^(part\d+-)?mpath-`)

func isMultipath(b sysfs.Device) bool { return multipathID.MatchString(b.Read("dm/uuid")) }

func checkWritable(b sysfs.Device) error {
	controllers, _ := filepath.Glob(b.Path("device/nvme*/transport")) // fails only on a bad pattern
	remote := slices.ContainsFunc(append(controllers, b.Path("device/transport")), func(path string) bool {
		transport, _ := os.ReadFile(path) // only NVMe has one
		return slices.Contains([]string{"tcp", "rdma"}, strings.TrimSpace(string(transport)))
	})
	switch {
	case slices.ContainsFunc(b.Whole().Stack(), isMultipath): // first, since no other name of it would do
		return errors.New("is under multipath, which the agent does not take apart; if it has one path, blacklist it in /etc/multipath.conf, " +
			"rebuild the initramfs and reboot; otherwise move the system to a local disk, or remove image from agent.yaml and provision in place")
	case b.Read("partition") != "":
		return errors.New("is a partition; name a whole disk")
	case assembled.MatchString(b.Name()):
		return fmt.Errorf("is %s, which a shutdown takes apart; name a plain disk, such as a member of the mirror", b.Name())
	case remote || strings.Contains(string(b), "/session"):
		return errors.New("is reached over the network, which a shutdown stops; name a local disk")
	case b.Read("ro") == "1":
		return errors.New("is read-only; see 'blockdev --getro'")
	}
	return nil
}

// checkHoldsSystem keeps a slip in the config from costing a data disk.
func checkHoldsSystem(b sysfs.Device, mounts []*mountinfo.Info) error {
	for _, m := range mounts {
		if (m.Mountpoint == "/" || m.Mountpoint == "/sysroot") && slices.ContainsFunc(b.Stack(), func(on sysfs.Device) bool { return on.Backs(m) }) {
			return nil
		}
	}
	return errors.New("does not hold the running system; name the disk that 'lsblk' shows under /")
}
