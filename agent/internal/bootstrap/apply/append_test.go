package apply

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/hostlease/hostlease/agent/internal/cleaning/undo"
	"github.com/hostlease/hostlease/agent/internal/config"
)

func TestUndoingAnAppendKeepsLaterEdits(t *testing.T) {
	const none = "(no file)"
	for name, tc := range map[string]struct{ old, added, edited, want string }{
		"a key came and one was revoked":  {"a\nb\n", "t\n", "b\nt\nc\n", "b\nc\n"},
		"the added keys were parted":      {"a\n", "t\nu\nv\n", "u\na\nc\nt\n", "a\nc\n"},
		"the host had the same key":       {"t\n", "t\n", "t\nt\nc\n", "t\nc\n"},
		"its copy has already gone":       {"t\n", "t\n", "t\nc\n", "t\nc\n"},
		"a longer line ends the same":     {"a\n", "t\n", "a\nfrom=x t\nt\n", "a\nfrom=x t\n"},
		"the old last line had no end":    {"a", "\nt\n", "a\nt\nc\n", "a\nc\n"},
		"the append continued a line":     {"a", "t\nu\n", "c\nat\nu\n", "c\na\n"},
		"other blocks have the same line": {"", "t {\n}\n", "b {\n}\nt {\n}\nc {\n}\n", "b {\n}\nc {\n}\n"},
		"the write was cut short":         {"a\n", "tenant\n", "a\nten", "a\n"},
		"a new file gained a key":         {none, "t\n", "t\nc\n", "c\n"},
		"a new file gained nothing":       {none, "t\n", "t\n", none},
		"the file was removed":            {"a\n", "t\n", none, none},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t, "mkdir etc; echo old >etc/other")
			path := filepath.Join(h.Root, "keys")
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			set := func(text string) {
				if must(os.RemoveAll(path)); text != none {
					must(os.WriteFile(path, []byte(text), 0o600))
				}
			}
			set(tc.old)
			must(h.try(fmt.Sprintf("write_files: [{path: /etc/other}, {path: /keys, append: true, content: %q}]", tc.added)))
			set(tc.edited)

			// A fault elsewhere makes the undo run twice.
			log, etc := undo.For(&config.Config{Root: h.Root, StateDir: h.StateDir}), filepath.Join(h.Root, "etc")
			must(os.Rename(etc, etc+".moved"))
			must(os.Symlink("etc.moved", etc))
			if log.Revert(t.Context()) == nil {
				t.Fatal("the first undo met no fault")
			}
			must(os.Remove(etc))
			must(log.Revert(t.Context()))

			got, err := os.ReadFile(path)
			if err != nil {
				got = []byte(none)
			}
			if string(got) != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestAppendsAmongOtherWritesAreUndone(t *testing.T) {
	const add = "{path: /f, append: true, content: x, permissions: '0666'}"
	for _, setUp := range []string{"", "printf x >f"} {
		for _, files := range []string{add + "," + add, add + ",{path: /f}", add + ",{path: /f, defer: true}", "{path: /f}," + add} {
			h := newHost(t, setUp)
			before := h.files()
			if err := h.try("write_files: [" + files + "]"); err != nil {
				t.Fatal(err)
			}
			h.wantUndone(before)
		}
	}
}

// The fixture has a change and a whole backup for each append, as hosts have it on disk.
func TestALogWithABackupForEachAppendIsUndone(t *testing.T) {
	h := newHost(t, `printf 'old\none\ntwo\nlater\n' >f; mkdir ../undo; cd ../undo
		printf 'old\none\n' >0; printf 'old\none\ntwo\n' >1
		echo '{"version":1,"changes":[{"kind":"oldAppended","file":"f","mount":"/","offset":4},
			{"kind":"oldAppended","file":"f","mount":"/","offset":8}]}' >log.json`)
	err := undo.For(&config.Config{Root: h.Root, StateDir: filepath.Dir(h.Root)}).Revert(t.Context())
	if got, _ := os.ReadFile(filepath.Join(h.Root, "f")); err != nil || string(got) != "old\nlater\n" {
		t.Errorf("got %v, and the file holds %q", err, got)
	}
}
