package image

import (
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hostlease/hostlease/agent/internal/testneed"
)

// attach puts a loop device over a file, which needs root.
func attach(t *testing.T, file string, flags ...string) string {
	out, err := exec.Command("losetup", append(flags, "--find", "--show", file)...).CombinedOutput()
	testneed.Met(t, "root and loop devices: "+string(out), err)
	device := strings.TrimSpace(string(out))
	t.Cleanup(func() { must(t, exec.Command("losetup", "--detach", device).Run()) })
	return device
}

func TestCopyAndZeroChangeExactlyTheirRange(t *testing.T) {
	const size = 6<<20 + page
	for name, newTarget := range map[string]func(*testing.T, string) string{
		"file":    func(_ *testing.T, file string) string { return file },
		"disk":    func(t *testing.T, file string) string { return attach(t, file) },
		"4K disk": func(t *testing.T, file string) string { return attach(t, file, "--sector-size=4096") },
	} {
		t.Run(name, func(t *testing.T) {
			medium := fileWith(t, dirt(size))
			target, err := OpenTarget(newTarget(t, medium))
			must(t, err)
			defer target.Close()
			want, random := dirt(size), rand.New(rand.NewPCG(1, 2))
			for seed := range byte(12) {
				data := sample(seed, size)
				raw, err := stage(t, local(t, data), Limits{})
				must(t, err)
				from := random.Int64N(size / 2)
				r := Range{from, size/4 + random.Int64N(size/4)}
				wantError(t, Compare(t.Context(), target, raw, r), "differs")
				must(t, Copy(t.Context(), target, raw, r))
				must(t, target.Sync())
				must(t, Compare(t.Context(), target, raw, r))
				copy(want[from:from+r.Length], data[from:])
				wantContent(t, medium, want)
				wantError(t, Copy(t.Context(), target, raw, Range{1, size}), "cannot hold")
			}
			// A disk zeroes only whole sectors by itself, so the second is written.
			for _, r := range []Range{{page, 1 << 20}, {2<<20 + 1, 3<<20 + 7}} {
				must(t, Zero(target, r))
				must(t, target.Sync())
				clear(want[r.Offset : r.Offset+r.Length])
				wantContent(t, medium, want)
			}
		})
	}
}

func TestCompareReadsTheMedium(t *testing.T) {
	data := dirt(1 << 20)
	medium := fileWith(t, data)
	target, err := OpenTarget(attach(t, medium))
	must(t, err)
	defer target.Close()
	raw, err := stage(t, local(t, data), Limits{})
	must(t, err)
	must(t, Compare(t.Context(), target, raw, Range{100, 100})) // fills the cache
	data[150]++
	must(t, os.WriteFile(medium, data, 0))
	wantError(t, Compare(t.Context(), target, raw, Range{100, 100}), "differs")
}

func TestWriteFile(t *testing.T) {
	data := append(sample(4, 3<<20+7), make([]byte, 2<<20)...)
	src, absent := local(t, data), filepath.Join(t.TempDir(), "new")
	for _, target := range []string{absent, fileWith(t, dirt(10)), fileWith(t, dirt(7<<20))} {
		before, errBefore := os.ReadFile(target)
		_, err := Write(t.Context(), Source{src.URL, checksum(nil)}, target, EraseRest, nil)
		wantError(t, err, "wrong checksum")
		if after, err := os.ReadFile(target); !slices.Equal(before, after) || (err == nil) != (errBefore == nil) {
			t.Errorf("a wrong checksum changed %s", target)
		}
		_, err = Write(t.Context(), src, target, EraseRest, nil)
		must(t, err)
		wantContent(t, target, data)
	}
}

func TestWriteDisk(t *testing.T) {
	const size = 4 << 20
	medium := fileWith(t, dirt(size))
	disk := attach(t, medium)
	_, err := Write(t.Context(), local(t, pack(t, make([]byte, size+1), "gzip <in >out")), disk, EraseRest, nil)
	wantError(t, err, ErrDisk.Error())
	wantContent(t, disk, dirt(size))

	for _, beyond := range []int{1000, 3<<20 + 1000} {
		data := sample(5, size-beyond)
		for rest, want := range map[Rest][]byte{KeepRest: dirt(beyond), EraseRest: make([]byte, beyond)} {
			medium := fileWith(t, dirt(size))
			_, err = Write(t.Context(), local(t, data), attach(t, medium), rest, nil)
			must(t, err)
			wantContent(t, medium, slices.Concat(data, want))
		}
	}
}

func TestTargetInUse(t *testing.T) {
	held := func(t *testing.T, path string) string {
		f, err := OpenTarget(path)
		must(t, err)
		t.Cleanup(func() { f.Close() })
		return path
	}
	for want, use := range map[string]func(*testing.T, string) string{
		"locked":   held,
		"mounted":  func(t *testing.T, file string) string { return held(t, attach(t, file)) },
		"attached": func(t *testing.T, file string) string { attach(t, file); return file },
	} {
		t.Run(want, func(t *testing.T) {
			target := use(t, fileWith(t, dirt(page)))
			_, err := Write(t.Context(), local(t, []byte("new")), target, EraseRest, nil)
			if !errors.Is(err, syscall.EBUSY) {
				t.Errorf("got %v, want EBUSY", err)
			}
			wantError(t, err, want)
			wantContent(t, target, dirt(page))
		})
	}
}

func TestWrongTargets(t *testing.T) {
	src, dir := local(t, []byte("new")), t.TempDir()
	must(t, os.Symlink("gone", dir+"/link"))
	must(t, syscall.Mkfifo(dir+"/fifo", 0o600))
	for target, want := range map[string]string{
		dir:             "neither a block device",
		dir + "/fifo":   "neither a block device",
		dir + "/link":   "link to nothing",
		dir + "/no/new": "cannot be created",
		src.URL:         "the image itself",
	} {
		_, err := Write(t.Context(), src, target, EraseRest, nil)
		wantError(t, err, want)
	}
	wantError(t, creatable("/dev/hostlease-absent"), "under /dev") // it only looks
}
