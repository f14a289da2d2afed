// Package testneed ends a test that lacks a program or a privilege.
package testneed

import (
	"os"
	"testing"
)

// Met skips the test if err is not nil. Under CI it fails it, since nobody reads a skip there.
func Met(t *testing.T, what string, err error) {
	t.Helper()
	if err == nil {
		return
	}
	end := t.Skipf
	if os.Getenv("CI") != "" {
		end = t.Fatalf
	}
	end("this test needs %s: %v", what, err)
}
