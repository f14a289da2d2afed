package apply

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hostlease/hostlease/agent/internal/system/sysfs"
)

// volume is a disk of clean.wipeDisks, or one of its partitions. Every tool
// gets a name that comes from there, and never one that the data wrote.
type volume struct {
	disk      string
	partition int
}

// partitionNames find a disk and a number in udev's, cloud-init's and the kernel's names.
var partitionNames = []*regexp.Regexp{
	regexp.MustCompile(`^(.+)(?:-part|\.)([1-9]\d{0,2})$`),
	regexp.MustCompile(`^(/dev/\w+\d)p([1-9]\d{0,2})$`),
	regexp.MustCompile(`^(/dev/[a-z]+)([1-9]\d{0,2})$`),
}

func (w *work) leadsTo(device string) string {
	if name, err := w.tree.Resolve(device); err == nil {
		return name.Path()
	}
	return device
}

func (w *work) volumeOf(device string) (volume, error) {
	listed := func(name string) int {
		return slices.IndexFunc(w.task.Disks, func(disk string) bool { return w.leadsTo(disk) == w.leadsTo(name) })
	}
	if i := listed(device); i >= 0 {
		return volume{disk: w.task.Disks[i]}, nil
	}
	for _, pattern := range partitionNames {
		for _, name := range []string{device, w.leadsTo(device)} {
			if match := pattern.FindStringSubmatch(name); match != nil && listed(match[1]) >= 0 {
				number, _ := strconv.Atoi(match[2]) // it has three digits at most
				return volume{w.task.Disks[listed(match[1])], number}, nil
			}
		}
	}
	return volume{}, fmt.Errorf("%s is not on a disk of clean.wipeDisks; list the disk in the agent's config, which has every release wipe it, or set it up in hooks.provision", device)
}

// partitionsOf returns their devices, by number.
func partitionsOf(disk string) (map[int]string, error) {
	whole, err := sysfs.At(disk)
	if err != nil {
		return nil, fmt.Errorf("%s is missing, or no disk; attach it, or correct clean.wipeDisks", disk)
	}
	devices := map[int]string{}
	for _, p := range whole.Partitions() {
		devices[int(p.Number("partition"))] = p.Node()
	}
	return devices, nil
}

// content is what blkid finds on a device. It is zero for an empty one.
type content struct{ filesystem, label, table string }

func probe(ctx context.Context, device string) (c content, _ error) {
	// blkid also says "nothing" of a device that it cannot open.
	file, err := os.Open(device)
	if err != nil {
		return c, err
	}
	file.Close()
	for tag, to := range map[string]*string{"TYPE": &c.filesystem, "LABEL": &c.label, "PTTYPE": &c.table} {
		if *to, err = blkid(ctx, "--probe", "--output=value", "--match-tag="+tag, device); err != nil {
			return c, err
		}
	}
	return c, nil
}

func blkid(ctx context.Context, args ...string) (string, error) {
	const nothingFound = 2
	output, err := exec.CommandContext(ctx, "blkid", args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == nothingFound {
		return "", nil
	} else if err != nil {
		return "", fmt.Errorf("blkid %s: %w", args[len(args)-1], err)
	}
	return strings.TrimSpace(string(output)), nil
}

// awaitUdev lets it make the links to what is new, and close the device.
func awaitUdev(ctx context.Context) {
	_ = exec.CommandContext(ctx, "udevadm", "settle", "--timeout=30").Run() // a host may have no udev
}
