// Package mounttest gives a test real mounts that the machine never sees.
package mounttest

import (
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/testneed"
)

// Isolate moves the test's goroutine to a mount namespace of its own, or ends
// the test. Open files only after it. The result makes bind mounts there.
func Isolate(t *testing.T) (bind func(from, to string)) {
	t.Helper()
	runtime.LockOSThread() // never unlocked, so the thread ends with the test
	testneed.Met(t, "root, for a mount namespace", unix.Unshare(unix.CLONE_NEWNS))
	testneed.Met(t, "private mounts", unix.Mount("", "/", "", unix.MS_PRIVATE|unix.MS_REC, ""))
	return func(from, to string) {
		t.Helper()
		if err := unix.Mount(from, to, "", unix.MS_BIND, ""); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			if err := unix.Unmount(to, unix.MNT_DETACH); err != nil {
				t.Error(err)
			}
		})
	}
}
