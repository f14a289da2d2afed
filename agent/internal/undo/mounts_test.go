package undo

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/agent/internal/rootfs/mounttest"
)

func TestAMountThatComesDuringTheRevertIsNotCrossed(t *testing.T) {
	for point, from := range map[string]string{
		"/home/ours/sub": "volume", "/home/ours": "volume", "/new": "volume", "/etc": "volume", "/etc/old": "volume/old",
	} {
		t.Run(point, func(t *testing.T) {
			bind := mounttest.Isolate(t)
			l := recorded(t)
			shell(t, l, bootstrap+"mkdir volume; echo data | tee volume/file volume/old")
			r, err := l.open()
			must(t, err)
			defer r.tree.Close()
			bind(filepath.Join(l.root, from), filepath.Join(l.root, point))
			if err := r.run(t.Context()); err == nil || !strings.Contains(err.Error(), point+" is a mount point") {
				t.Errorf("got %v, want the mount point named", err)
			}
			if got := shell(t, l, "cat volume/* || :"); got != "data data" {
				t.Errorf("the volume holds %q", got)
			}
		})
	}
}
