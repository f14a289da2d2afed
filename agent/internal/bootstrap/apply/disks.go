package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/cloudconfig"
	"github.com/hostlease/hostlease/agent/internal/cleaning/cleanup"
	"github.com/hostlease/hostlease/agent/internal/system/proc"
	"github.com/hostlease/hostlease/agent/internal/system/sysfs"
)

const basicData = "EBD0A0A2-B9E5-4433-87C0-68B6B72699C7"

// gptTypes has sfdisk's name for the codes of fdisk and gdisk.
var gptTypes = map[string]string{
	"": "L", "83": "L", "8300": "L", "82": "S", "8200": "S", "8e": "V", "8e00": "V", "fd": "R", "fd00": "R", "ef": "U", "ef00": "U", "8302": "H",
	"0b": basicData, "0c": basicData, "07": basicData, "b": basicData, "c": basicData, "7": basicData, "0700": basicData,
}

// checkDiskNames needs nothing that a provision hook could bring.
func (w *work) checkDiskNames() error {
	for _, t := range w.Tables {
		v, err := w.volumeOf(t.Device)
		if err == nil && v.partition != 0 {
			err = fmt.Errorf("%s is a partition; name its disk", t.Device)
		}
		if err == nil {
			_, err = tableScript(t, 0)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", t.Key, err)
		}
	}
	for _, f := range w.Filesystems {
		if _, err := w.volumeOf(f.Device); err != nil {
			return fmt.Errorf("%s: %w", f.Key, err)
		}
	}
	return nil
}

func (w *work) checkTools() error {
	if err := w.Packages.Check(); err != nil {
		return fmt.Errorf("packages: %w", err)
	}
	need := func(key, device, tool string) error {
		v, _ := w.volumeOf(device) // its name was checked
		if _, err := exec.LookPath(tool); err != nil {
			return fmt.Errorf("%s: the host has no %s; install it, as in hooks.provision", key, tool)
		}
		if _, err := partitionsOf(v.disk); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
		return nil
	}
	var first error
	for _, t := range w.Tables {
		first = cmp.Or(first, need(t.Key, t.Device, "sfdisk"))
	}
	for _, f := range w.Filesystems {
		first = cmp.Or(first, need(f.Key, f.Device, "mkfs."+f.Type))
	}
	return first
}

func (w *work) setUpDisks(ctx context.Context) error {
	for _, t := range w.Tables {
		if err := w.partition(ctx, t); err != nil {
			return fmt.Errorf("%s: %s: %w", t.Key, t.Device, err)
		}
	}
	made := map[string]bool{}
	for _, f := range w.Filesystems {
		if err := w.format(ctx, f, made); err != nil {
			return fmt.Errorf("%s: %s: %w", f.Key, f.Device, err)
		}
	}
	return nil
}

func (w *work) partition(ctx context.Context, t cloudconfig.Table) error {
	v, err := w.volumeOf(t.Device)
	if err != nil {
		return err
	}
	partitions, err := partitionsOf(v.disk)
	found, probeErr := probe(ctx, v.disk)
	if err = cmp.Or(err, probeErr); err != nil {
		return err
	}
	label := map[bool]string{true: "gpt", false: "dos"}[t.GPT]
	used, asWanted := found.filesystem != "" || len(partitions) > 0, found.table == label && len(partitions) == len(t.Partitions)
	if used && (asWanted || !t.Overwrite || w.task.KeepData) {
		fmt.Fprintf(os.Stderr, "cloud-config: %s: %s stays as it is laid out\n", t.Key, t.Device)
		return nil
	}
	whole, err := sysfs.At(v.disk)
	_, size := whole.Extent()
	script, scriptErr := tableScript(t, size)
	if err = cmp.Or(err, scriptErr, cleanup.CheckDiskUnused(v.disk)); err != nil {
		return err
	}
	defer awaitUdev(ctx)
	if len(t.Partitions) == 0 {
		return proc.Run(ctx, "", "wipefs", "--all", "--lock", v.disk)
	}
	return proc.Run(ctx, "label: "+label+"\n"+script, "sfdisk", "--lock", "--wipe=always", "--wipe-partitions=always", v.disk)
}

// tableScript gives the last partition all that is left, as cloud-init does.
func tableScript(t cloudconfig.Table, diskSize int64) (string, error) {
	var script strings.Builder
	for i, p := range t.Partitions {
		kind := cmp.Or(p.Type, "83")
		if t.GPT && len(p.Type) <= 4 {
			kind = gptTypes[p.Type]
		}
		if kind == "" || !t.GPT && len(kind) > 2 {
			return "", fmt.Errorf("the partition type %s is not known for this table_type; write a GUID for gpt, and two digits for mbr", p.Type)
		}
		if i < len(t.Partitions)-1 {
			fmt.Fprintf(&script, "size=%dMiB, ", diskSize>>20*int64(p.Percent)/100)
		}
		fmt.Fprintf(&script, "type=%s\n", kind)
	}
	return script.String(), nil
}

// place is a device that a file system could go on.
type place struct {
	device string
	content
}

func (w *work) format(ctx context.Context, f cloudconfig.Filesystem, made map[string]bool) error {
	v, err := w.volumeOf(f.Device)
	if err != nil {
		return err
	}
	partitions, err := partitionsOf(v.disk)
	if err != nil {
		return err
	}
	if number, err := strconv.Atoi(string(f.Partition)); err == nil && v.partition == 0 {
		v.partition = number
	}
	devices := []string{v.disk}
	switch searched := f.Partition == cloudconfig.Auto || f.Partition == cloudconfig.Any; {
	case v.partition != 0 && partitions[v.partition] == "":
		return fmt.Errorf("it has no partition %d; lay the disk out in disk_setup", v.partition)
	case v.partition != 0:
		devices = []string{partitions[v.partition]}
	case searched && len(partitions) > 0:
		devices = nil
		for _, number := range slices.Sorted(maps.Keys(partitions)) {
			devices = append(devices, partitions[number])
		}
	case len(partitions) > 0 && (w.task.KeepData || !f.Overwrite):
		return errors.New("it has partitions, which a file system on all of it would destroy; set partition to auto or a number")
	}
	var places []place
	for _, device := range devices {
		found, err := probe(ctx, device)
		if err != nil {
			return err
		}
		if !made[device] {
			places = append(places, place{device, found})
		}
	}
	device, reuse, err := choose(f, places, w.task.KeepData)
	if made[device] = true; err != nil || reuse {
		return err
	}
	if err := cleanup.CheckDiskUnused(v.disk); err != nil {
		return err
	}
	defer awaitUdev(ctx)
	if err := proc.Run(ctx, "", "wipefs", "--all", "--lock", device); err != nil {
		return err
	}
	words := []string{"mkfs." + f.Type}
	if option := "-L"; f.Label != "" {
		if strings.HasSuffix(f.Type, "fat") && f.Type != "exfat" {
			option = "-n"
		}
		words = append(words, option, f.Label)
	}
	return proc.Run(ctx, "", slices.Concat(words, f.Options, []string{device})...)
}

// choose returns where the file system goes, or is already.
func choose(f cloudconfig.Filesystem, places []place, keepData bool) (device string, reuse bool, _ error) {
	searched := f.Partition == cloudconfig.Auto || f.Partition == cloudconfig.Any
	for _, p := range places {
		same := p.filesystem == f.Type && (p.label == f.Label || f.Partition == cloudconfig.Any || f.Label == "" && keepData)
		if same && (keepData || searched || !f.Overwrite) {
			return p.device, true, nil
		}
	}
	for _, p := range places {
		if p.filesystem == "" || !keepData && (!searched || p.filesystem == f.Replace || f.Overwrite && len(places) == 1) {
			return p.device, false, nil
		}
	}
	if keepData {
		return "", false, errors.New("it holds another file system, and hostReuse keeps that; give its type and label, or wipe the disk with 'host clean'")
	}
	return "", false, errors.New("no part of it is unused; name a partition's number, or wipe the disk with 'host clean'")
}
