//go:build crashpoints

package journal

import (
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
)

var writes atomic.Int64

// crashPoint kills the process after as many writes as HOSTLEASE_CRASH_AFTER says.
func crashPoint() {
	if strconv.FormatInt(writes.Add(1), 10) == os.Getenv("HOSTLEASE_CRASH_AFTER") {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL) // a process may always signal itself
		select {}
	}
}
