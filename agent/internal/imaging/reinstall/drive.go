package reinstall

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/moby/sys/mountinfo"

	"github.com/hostlease/hostlease/agent/internal/imaging/bootdisk"
	"github.com/hostlease/hostlease/agent/internal/imaging/image"
	"github.com/hostlease/hostlease/agent/internal/system/sysfs"
)

// WipeDrive clears the config drive that a reinstall left on the system's disk, if
// there is one: it holds the last tenant's bootstrap data.
func (t Target) WipeDrive() error {
	found, err := t.medium.systemDisks(t)
	if err != nil {
		return fmt.Errorf("look for the config drive: %w; zero the partition hostlease-first-boot, and remove first-boot.json from stateDir", err)
	}
	for _, d := range found {
		err = errors.Join(err, d.wipeDrive())
	}
	return err
}

func (d disk) wipeDrive() error {
	whole, err := os.Open(d.Node)
	if err != nil {
		return err
	}
	defer whole.Close()
	number, drive := bootdisk.FindDrive(whole, d.SectorBytes)
	if number == 0 {
		return nil
	}
	if err := d.zero(drive); err != nil {
		return fmt.Errorf("clear the config drive, partition %d of %s: %w", number, d.Node, err)
	}
	return nil
}

// systemDisks does without image.disk, which may have been taken out since.
func (devices) systemDisks(Target) (found disks, _ error) {
	mounts, err := mountinfo.GetMounts(nil)
	for _, b := range sysfs.Glob("/sys/block/*") {
		if !assembled.MatchString(b.Name()) && checkHoldsSystem(b, mounts) == nil {
			found = append(found, diskOf(b))
		}
	}
	if len(found) == 0 {
		return nil, cmp.Or(err, errors.New("no disk holds /"))
	}
	return found, nil
}

// zero goes through the partition, so that the kernel keeps it inside.
func (d disk) zero(r image.Range) error {
	node := d.Node
	if d.Block != "" {
		partitions := d.Block.Partitions()
		i := slices.IndexFunc(partitions, func(p sysfs.Device) bool {
			start, length := p.Extent()
			return start == r.Offset && length == r.Length
		})
		if i < 0 {
			return fmt.Errorf("the kernel has no such partition; run 'partprobe %s'", node)
		}
		node, r.Offset = partitions[i].Node(), 0
	}
	file, err := image.OpenTarget(node)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.WriteAt(make([]byte, r.Length), r.Offset)
	return cmp.Or(err, file.Sync())
}
