package steps

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/rootfs/mounttest"
)

func TestOnlyBootstrapDataThatIsThereCanStay(t *testing.T) {
	dir := t.TempDir()
	bind := mounttest.Isolate(t)
	if err := os.WriteFile(filepath.Join(dir, "stored"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	bind(dir, dir)
	if err := unix.Mount("", dir, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, ""); err != nil {
		t.Fatal(err)
	}
	for name, stays := range map[string]bool{"stored": true, "absent": false} {
		if err := (&Steps{script: filepath.Join(dir, name)}).DropBootstrap(); (err != nil) != stays {
			t.Errorf("%s data on a read-only disk: got %v", name, err)
		}
	}
}
