package undo

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/rootfs"
	"github.com/hostlease/hostlease/agent/internal/system"
	"github.com/hostlease/hostlease/systemd"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func shell(t *testing.T, l Log, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = l.root
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, output)
	}
	return strings.Join(strings.Fields(string(output)), " ")
}

// recorded is a host on which a bootstrap is about to replace /etc/old, write
// /new/file, and make two users, of whom one has a home already.
func recorded(t *testing.T, keep ...string) Log {
	t.Helper()
	l := For(&config.Config{Root: t.TempDir(), StateDir: t.TempDir(), Clean: config.Clean{KeepPaths: keep}})
	shell(t, l, "mkdir -p etc home/theirs; echo old >etc/old; echo data >home/theirs/file; ln -s /new alias")
	tree, err := rootfs.Open(system.At(l.root))
	must(t, err)
	defer tree.Close()
	r, err := l.Record(tree)
	must(t, err)
	must(t, errors.Join(r.File("etc/old"), r.File("new/file"), r.Home("home/ours"), r.Home("home/theirs"), r.Save()))
	return l
}

const (
	bootstrap = "echo new >etc/old; mkdir -p new home/ours/sub; echo new >new/file; echo new >home/ours/sub/file; "
	// contents lists the folders that were made, and each file with its text.
	contents = "ls -d new home/ours 2>/dev/null || :; grep -r . . | cut -c3- | LC_ALL=C sort"
	restored = "etc/old:old home/theirs/file:data"
)

func TestRevert(t *testing.T) {
	for name, tc := range map[string]struct {
		then, mount string
		keep        []string
		want, fails string
	}{
		"a crash before any change": {want: restored},
		"a crash in mid-write":      {then: ": >etc/old; mkdir new", want: restored},
		"all of it was done":        {then: bootstrap, want: restored},
		"a command removed it all":  {then: "rm -r etc", want: restored},
		"another file in a new folder": {
			then: bootstrap + "echo data >new/other", want: "new " + restored + " new/other:data",
		},
		"links in the files' places": {
			then: bootstrap + "ln -sf ../home/theirs/file etc/old; ln -sf ../home/theirs/file new/file; ln -s ../theirs home/ours/link", want: restored,
		},
		"a hard link in a file's place": {then: "ln -f home/theirs/file etc/old", want: restored},
		"a link in a folder's place":    {then: "ln -s home/theirs new; ln -s theirs home/ours", want: restored},
		"a link above a replaced file": {
			then: "mv etc moved; ln -s moved etc", want: "home/theirs/file:data moved/old:old", fails: "put back /etc/old: a folder above",
		},
		"kept paths": {
			then: bootstrap, keep: []string{"/etc", "/alias/file", "/home/ours/sub"},
			want: "home/ours new etc/old:new home/ours/sub/file:new home/theirs/file:data new/file:new",
		},
		"a mount over a new folder": {
			then: bootstrap, mount: "/new", want: "new " + restored + " new/file:new", fails: "/new is a mount point",
		},
		"a mount in a new home": {
			then: bootstrap, mount: "/home/ours/sub",
			want: "home/ours etc/old:old home/ours/sub/file:new home/theirs/file:data", fails: "/home/ours/sub is a mount point",
		},
		"a mount over a replaced file": {
			then: bootstrap, mount: "/etc/old", want: "etc/old:new home/theirs/file:data", fails: "/etc/old is a mount point",
		},
		"a kept mount": {then: bootstrap, mount: "/new", keep: []string{"/new"}, want: "new " + restored + " new/file:new"},
	} {
		t.Run(name, func(t *testing.T) {
			l := recorded(t, tc.keep...)
			shell(t, l, tc.then)
			r, err := l.open()
			must(t, err)
			defer r.tree.Close()
			r.mounts[tc.mount] = true
			err = r.run(t.Context())
			if (err == nil) != (tc.fails == "") || err != nil && !strings.Contains(err.Error(), tc.fails) {
				t.Errorf("got %v, want %q", err, tc.fails)
			}
			if got := shell(t, l, contents); got != tc.want {
				t.Errorf("the host holds %q, want %q", got, tc.want)
			}
			if pending, _ := l.Pending(); (len(pending) > 0) != (err != nil) {
				t.Errorf("pending after the error %v: %q", err, pending)
			}
		})
	}
}

func TestARevertThatWasCutShortCanBeRepeated(t *testing.T) {
	for done := range 5 {
		l := recorded(t)
		shell(t, l, bootstrap)
		r, err := l.open()
		must(t, err)
		for i := len(r.changes) - 1; i >= len(r.changes)-done; i-- {
			must(t, r.revert(t.Context(), r.changes[i], l.backup(i)))
		}
		r.tree.Close()
		must(t, l.Revert(t.Context()))
		if got := shell(t, l, contents); got != restored {
			t.Errorf("cut short after %d changes, the host holds %q", done, got)
		}
	}
}

func TestPendingListsWhatIsNotKept(t *testing.T) {
	got, err := recorded(t, "/new/file").Pending()
	want := []string{"remove /home/ours and all in it", "remove /new if it is empty", "put back /etc/old"}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got)\n%s", err, diff)
	}
}

// The fixture is a log as hosts have it on disk. Never change it.
func TestVersion1Opens(t *testing.T) {
	data, err := os.ReadFile("testdata/v1.json")
	must(t, err)
	l := Log{folder: t.TempDir()}
	must(t, os.WriteFile(l.file(), data, 0o600))
	got, err := l.load()
	want := []change{
		{Kind: oldGroup, Name: "ops", GID: 37}, {Kind: newGroup, Name: "crew"}, {Kind: newHome, File: "home/ops", Mount: "/"},
		{Kind: newUser, Name: "ops"}, {Kind: newFolder, File: "etc/app", Mount: "/"}, {Kind: newFile, File: "etc/app/conf", Mount: "/"},
		{Kind: oldUnit, Name: "chrony.service", Unit: systemd.UnitState{Enabled: true}},
		{Kind: oldFile, File: "etc/motd", Mount: "/", Mode: 0o640, UID: 1, GID: 2, Inode: 3},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got)\n%s", err, diff)
	}
}

func TestADamagedLogIsNeverAnEmptyOne(t *testing.T) {
	for content, want := range map[string]string{
		"": "cannot be used", "{}": "no version", `{"version":3,"changes":7}`: "version 3, newer",
		`{"version":1,"changes":[{"kind":"other","name":"a"}]}`:      "change 0",
		`{"version":1,"changes":[{"kind":"newHome","file":"."}]}`:    "change 0",
		`{"version":1,"changes":[{"kind":"newFile","file":"../a"}]}`: "change 0",
	} {
		l := recorded(t)
		must(t, os.WriteFile(l.file(), []byte(content), 0o600))
		if err := l.Revert(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}
