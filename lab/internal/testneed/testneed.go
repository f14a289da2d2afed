// Package testneed ends a test that lacks a program. The agent has its own, as neither folder sees the other's internals.
package testneed

import (
	"os"
	"testing"
)

// Met skips the test if err is not nil, or fails it under CI.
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
