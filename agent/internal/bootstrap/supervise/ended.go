package supervise

import (
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/durable"
)

// Reserve makes a run's folder before it starts. A caller that notes this can
// then tell a run that was removed from one that has yet to start.
func (r Runs) Reserve(name Name) error {
	if err := os.MkdirAll(string(r.named(name)), 0o700); err != nil {
		return err
	}
	return durable.Sync(string(r))
}

// Has reports whether a run is reserved or has started, and is not forgotten.
func (r Runs) Has(name Name) bool { return !r.named(name).lacks(".") }

// Ended returns when the run's program did, or the zero time if it never
// started or the run is forgotten. A reboot ended one that left no result.
func (r Runs) Ended(name Name) (ended time.Time, running bool) {
	run := r.named(name)
	if result, err := os.Stat(run.path(resultFile)); err == nil {
		return result.ModTime(), false
	}
	if pipe, err := os.OpenFile(run.path(stopPipe), os.O_WRONLY|unix.O_NONBLOCK, 0); err == nil {
		pipe.Close()
		return time.Time{}, true
	}
	started, err := os.Stat(run.path(startedFile))
	var system unix.Sysinfo_t
	if err != nil || unix.Sysinfo(&system) != nil {
		return time.Time{}, false
	}
	if boot := time.Now().Add(-time.Duration(system.Uptime) * time.Second); boot.After(started.ModTime()) {
		return boot, false
	}
	return time.Now(), false // its supervisor was killed
}
