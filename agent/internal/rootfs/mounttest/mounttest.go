// Package mounttest gives a test real mounts that the machine never sees.
package mounttest

import (
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

// Isolate moves the test's goroutine to a mount namespace of its own, or skips
// the test. Open files only after it. The result makes bind mounts there.
func Isolate(t *testing.T) (bind func(from, to string)) {
	t.Helper()
	runtime.LockOSThread() // never unlocked, so the thread ends with the test
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		t.Skipf("no mount namespace: %v; run this test as root", err)
	}
	if err := unix.Mount("", "/", "", unix.MS_PRIVATE|unix.MS_REC, ""); err != nil {
		t.Skipf("mounts cannot be made private: %v", err)
	}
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
