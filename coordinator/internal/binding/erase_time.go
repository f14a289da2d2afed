package binding

import "time"

// longestErase bounds how long a host's own word can keep it from being fenced.
const longestErase = 3 * 24 * time.Hour

// EraseAllowance is twice a host's estimate, which comes from usual speeds and not from its own disks'.
func EraseAllowance(seconds int64) time.Duration {
	return 2 * time.Duration(min(max(seconds, 0), int64(longestErase.Seconds()))) * time.Second
}
