package install

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/hostlease/hostlease/lease"
)

// racingKind matches the names that the kernel hands out as the disks answer.
var racingKind = regexp.MustCompile(`^(sd|nvme|mmcblk)`)

// checkMeant refuses a disk that may match the hint only by chance.
func (ds disks) checkMeant(root string, d disk, hint lease.DiskHint) error {
	if hint.SerialNumber != "" || hint.WWN != "" || strings.HasPrefix(hint.DeviceName, byID) {
		return nil
	}
	// A stick is the only match where the real disk lacks its driver or its volume.
	if usbDevice(d.block) != "" && hint.Model == "" {
		return fmt.Errorf("%s is on USB, and may only be plugged in; name the system disk by its serial number or model: %s", d.Name, ds)
	}
	hint.DeviceName = ""
	kind := racingKind.FindString(d.Name)
	rivals := ds.having(func(other disk) bool { return strings.HasPrefix(other.Name, kind) && other.matches(hint) })
	if kind != "" && len(rivals) > 1 && !d.isBlank(root) {
		return fmt.Errorf("%s may be another disk at each boot, and this one holds data; name the system disk by its serial number or WWN: %s", d.node(), rivals)
	}
	return nil
}

// isBlank looks where partition tables and file systems have their labels.
func (d disk) isBlank(root string) bool {
	file, err := os.Open(filepath.Join(root, d.node()))
	if err != nil {
		return false
	}
	defer file.Close()
	head := make([]byte, 1<<20)
	_, err = io.ReadFull(file, head)
	return err == nil && len(bytes.TrimLeft(head, "\x00")) == 0
}
