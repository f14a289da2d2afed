package status

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestAnOldSocketThatCannotGoSaysWhy(t *testing.T) {
	dir := t.TempDir()
	if err := os.MkdirAll(filepath.Join(dir, "status.sock", "stuck"), 0o700); err != nil {
		t.Fatal(err)
	}
	if _, err := new(Board).ServeSocket(dir); !errors.Is(err, syscall.ENOTEMPTY) {
		t.Errorf("got %v, want the reason why it stays", err)
	}
}
