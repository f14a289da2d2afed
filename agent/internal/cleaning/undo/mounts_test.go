package undo

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/rootfs"
	"github.com/hostlease/hostlease/agent/internal/rootfs/mounttest"
	"github.com/hostlease/hostlease/agent/internal/system"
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

// As in the /usr of an ostree, where the bootstrap could not write either.
func TestAReadOnlyFolder(t *testing.T) {
	for then, fails := range map[string]bool{"": false, "echo new >etc/old": true, "chmod 600 etc/old": true, "echo new >>etc/list": true, "touch etc/new": true} {
		t.Run(then, func(t *testing.T) {
			bind := mounttest.Isolate(t)
			l := recorded(t)
			shell(t, l, "echo old >etc/list")
			tree, err := rootfs.Open(system.At(l.root))
			must(t, err)
			defer tree.Close()
			r, err := l.Record(tree)
			must(t, err)
			must(t, errors.Join(r.File("etc/new"), r.File("etc/folder/new"), r.Append("etc/list", []byte("new\n"), rootfs.Attributes{}), r.Save()))
			shell(t, l, then)
			bind(l.root, l.root)
			must(t, unix.Mount("", l.root, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY, ""))
			if err := l.Revert(t.Context()); (err != nil) != fails || fails && !errors.Is(err, unix.EROFS) {
				t.Errorf("got %v, want a failure: %t", err, fails)
			}
		})
	}
}
