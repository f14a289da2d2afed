package medium

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
)

// bounds are sizes of a medium, in bytes. No firmware is dropped to meet them:
// the building host cannot know which the server needs, and a slow boot beats none.
type bounds struct{ quick, most int64 }

const megabyte = 1e6

// forBMC has as its most what a BMC that reads 0.5 MB a second delivers, beside a self-test, in the 30 minutes of a boot.
var forBMC = bounds{quick: 150 * megabyte, most: 500 * megabyte}

// checkSize refuses a medium that a BMC would not deliver in time. A manual one may go on a stick.
func (r recipe) checkSize(initrdBytes int64, files copies) error {
	size := initrdBytes + fileBytes(r.kernel) + espBytes
	switch {
	case size > r.bounds.most && !r.manual:
		return fmt.Errorf("it would have %d MB, and a BMC reads at most %d MB in time; remove the firmware that your servers do not need (the largest is %s), "+
			"or use 'host install --ticket-out' and 'hostlease-agent iso'", size/megabyte, r.bounds.most/megabyte, files.largestFirmware())
	case size > r.bounds.quick:
		slog.Warn("The boot medium is large, so a BMC boots it slowly; remove the firmware that your servers do not need", "MB", size/megabyte, "largest", files.largestFirmware())
	}
	return nil
}

// largestFirmware names a few entries of the firmware's folder, which has about one for each driver.
func (c copies) largestFirmware() string {
	sizes := map[string]int64{}
	for name, onDisk := range c {
		if rest, ok := strings.CutPrefix(name, firmwareFolder+"/"); ok {
			entry, _, _ := strings.Cut(rest, "/")
			sizes[entry] += fileBytes(onDisk)
		}
	}
	entries := slices.SortedFunc(maps.Keys(sizes), func(a, b string) int { return cmp.Or(cmp.Compare(sizes[b], sizes[a]), cmp.Compare(a, b)) })
	var largest []string
	for _, entry := range entries[:min(len(entries), 3)] {
		largest = append(largest, fmt.Sprintf("%s with %d MB", path.Join(firmwareFolder, entry), sizes[entry]/megabyte))
	}
	return cmp.Or(strings.Join(largest, ", "), "none")
}

func fileBytes(name string) int64 {
	info, err := os.Stat(name)
	if err != nil {
		return 0 // its copy fails
	}
	return info.Size()
}
