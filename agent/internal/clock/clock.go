//go:build !clockjumps

package clock

import "time"

// Now is what the host takes the time to be.
func Now() time.Time { return time.Now() }
