//go:build hosts

package hosts

import (
	"context"
	"path/filepath"
	"sync"
	"testing"

	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/tools"
)

const nextVersion = "99.0.0"

// Each release is built once, for the first test that asks.
var (
	thisRelease = releaseIn("dist")
	nextRelease = releaseIn("next", "-version="+nextVersion, "-image-arch=")

	packaging sync.Mutex // each 'make package' writes the same program
)

func releaseIn(folder string, flags ...string) func(*testing.T) string {
	build := sync.OnceValues(func() (string, error) {
		packaging.Lock()
		defer packaging.Unlock()
		out := filepath.Join(lab.SharedDir(), folder)
		return out, tools.Package(context.Background(), out, flags...)
	})
	return func(t *testing.T) string {
		t.Helper()
		out, err := build()
		if err != nil {
			t.Fatal(err)
		}
		return out
	}
}

// packageIn finds a release's one package of a format.
func packageIn(t *testing.T, release, format string) string {
	t.Helper()
	found, err := filepath.Glob(filepath.Join(release, "*."+format))
	if len(found) != 1 {
		t.Fatalf("want one %s in %s, found %v (%v)", format, release, found, err)
	}
	return found[0]
}
