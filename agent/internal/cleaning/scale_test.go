package cleaning_test

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/apply"
	"github.com/hostlease/hostlease/agent/internal/cleaning"
	"github.com/hostlease/hostlease/agent/internal/cleaning/undo"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/agent/internal/rootfs"
	"github.com/hostlease/hostlease/lease"
)

const (
	deepTree    = 2000
	manyAppends = 200
)

func (s *rig) mustClean(t *testing.T, job journal.Job) {
	t.Helper()
	if got := s.Cleaner.Removal(t.Context(), job); got.Failure != "" {
		t.Fatalf("cleaning failed: %.500s", got.Failure)
	}
}

// nest makes folders whose path is too long to be spelled out.
func nest(t *testing.T, top string, depth int) {
	t.Helper()
	const name = "a-folder"
	must(t, os.MkdirAll(top, 0o755))
	fd, err := unix.Open(top, unix.O_DIRECTORY, 0)
	must(t, err)
	for range depth {
		must(t, unix.Mkdirat(fd, name, 0o755))
		inner, err := unix.Openat(fd, name, unix.O_DIRECTORY, 0)
		must(t, cmp.Or(err, unix.Close(fd)))
		fd = inner
	}
	must(t, unix.Close(fd))
}

func TestADeepTreeIsCleanedWithFewOpenFiles(t *testing.T) {
	s := provisioned(t, nil)
	tree, err := rootfs.Open(s.config.System())
	must(t, err)
	defer tree.Close()
	record, err := undo.For(s.config).Record(tree)
	must(t, err)
	must(t, cmp.Or(record.Home("home/tenant"), record.Save()))
	nest(t, s.at("var/lib/kubelet/pods/1"), deepTree)
	nest(t, s.at("home/tenant"), deepTree)

	var limit unix.Rlimit
	must(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	must(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 256, Max: limit.Max}))
	defer func() { must(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit)) }()

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	plan, err := cleaning.Plan(t.Context(), s.config, release)
	if text := strings.Join(plan, "\n"); err != nil || len(text) > 64<<10 || !strings.Contains(text, "remove /var/lib/kubelet/pods/1\n") {
		t.Errorf("the dry run gave %d bytes and %.200v", len(text), err)
	}
	s.mustClean(t, release)
	runtime.ReadMemStats(&after)
	if grown := after.Sys - before.Sys; s.has("var/lib/kubelet") || s.has("home") || grown > 64<<20 {
		t.Errorf("the volume is left: %t, the home: %t; memory grew by %d MiB", s.has("var/lib/kubelet"), s.has("home"), grown>>20)
	}
}

func TestManyAppendsTakeTheirOwnSizeInStateDir(t *testing.T) {
	const size = 10_000
	s := provisioned(t, map[string]string{"log": "old\n"})
	data := filepath.Join(t.TempDir(), "data")
	entry := fmt.Sprintf("&a {path: /log, append: true, content: %q}", strings.Repeat("123456789\n", size/10))
	must(t, os.WriteFile(data, []byte("#cloud-config\nwrite_files: ["+entry+strings.Repeat(", *a", manyAppends-1)+"]"), 0o600))
	path, args, err := apply.Task{Root: s.config.Root, StateDir: s.config.StateDir}.Command(data)
	must(t, err)
	if output, err := (&exec.Cmd{Path: path, Args: args}).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	var used int64
	must(t, filepath.Walk(s.config.StateDir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			used += info.Size()
		}
		return err
	}))
	if used > 2*size*manyAppends {
		t.Errorf("stateDir holds %d KiB", used>>10)
	}
	log, err := os.OpenFile(s.at("log"), os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	_, err = log.WriteString("later\n")
	must(t, cmp.Or(err, log.Close()))
	s.mustClean(t, release)
	if text, _ := os.ReadFile(s.at("log")); string(text) != "old\nlater\n" {
		t.Errorf("the file holds %.100q", text)
	}
}

func TestAnOverlongPathIsRefused(t *testing.T) {
	s := provisioned(t, nil)
	for path, refused := range map[string]bool{
		strings.Repeat("/a", 64): false, strings.Repeat("/a", 65): true, strings.Repeat("/a", 100_000): true,
		"/a/" + strings.Repeat("b", 256): true, strings.Repeat("/"+strings.Repeat("b", 200), 21): true,
	} {
		_, err := s.Prepare(lease.ProvisionOrder{Format: lease.CloudConfig, Bootstrap: []byte("#cloud-config\nwrite_files: [{path: " + path + "}]")})
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "at most 64 parts") {
			t.Errorf("a path of %d bytes gave %.200v", len(path), err)
		}
	}
}
