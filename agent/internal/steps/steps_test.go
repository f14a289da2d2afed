package steps

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/cleaning/cleanup"
	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/imaging"
	"github.com/hostlease/hostlease/agent/internal/rootfs/mounttest"
)

func TestOnlyBootstrapDataThatIsThereCanStay(t *testing.T) {
	dir := t.TempDir()
	bind := mounttest.Isolate(t)
	if err := cmp.Or(os.Mkdir(dir+"/absent", 0o700), os.Mkdir(dir+"/stored", 0o700), os.WriteFile(dir+"/stored/bootstrap", nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	bind(dir, dir)
	if err := unix.Mount("", dir, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, ""); err != nil {
		t.Fatal(err)
	}
	for name, stays := range map[string]bool{"stored": true, "absent": false} {
		c := &config.Config{StateDir: filepath.Join(dir, name)}
		if err := (&Steps{config: c, Installer: imaging.New(c, cleanup.Host{})}).DropBootstrap(); (err != nil) != stays {
			t.Errorf("%s data on a read-only disk: got %v", name, err)
		}
	}
}
