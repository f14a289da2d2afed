//go:build clockjumps

package clock

import (
	"os"
	"time"
)

// Now is off by the duration in the file that HOSTLEASE_CLOCK_FILE names.
func Now() time.Time {
	text, _ := os.ReadFile(os.Getenv("HOSTLEASE_CLOCK_FILE")) // with no duration there, the clock is right
	offset, _ := time.ParseDuration(string(text))
	return time.Now().Add(offset).Round(0)
}
