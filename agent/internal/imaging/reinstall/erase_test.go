package reinstall

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/imaging/image"
	"github.com/hostlease/hostlease/agent/internal/system/sysfs"
	"github.com/hostlease/hostlease/agent/internal/testneed"
	"github.com/hostlease/hostlease/lease"
)

const (
	oldData = "the last tenant"
	// strayAt is where a used disk has a file system that no table names.
	strayAt = 77 << 20
)

func shell(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-euc", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	must(t, err, out)
	return string(out)
}

func must(t *testing.T, err error, details ...[]byte) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v %s", err, details)
	}
}

// staged returns a host with the used disks /disk, /mirror and /data, and a staged image of 8 MiB that is mostly a hole.
func staged(t *testing.T, table string, settings config.Image) Target {
	t.Helper()
	for _, program := range []string{"sfdisk", "mke2fs", "blkid", "mtype"} {
		_, err := exec.LookPath(program)
		testneed.Met(t, "fdisk, e2fsprogs, util-linux and mtools", err)
	}
	root := t.TempDir()
	shell(t, root, fmt.Sprintf(`truncate -s 300M disk; truncate -s 8M image
		for at in 0 3 9 40 100 169 200 297 299; do printf '%s' | dd of=disk bs=1M seek=$at conv=notrunc status=none; done
		mke2fs -qF -t ext4 -E offset=%d,nodiscard disk 8M; cp disk mirror; cp disk data
		printf 'label: %s\nstart=1MiB, size=6MiB, bootable\n' | sfdisk -q image 2>/dev/null
		yes | head -c 440 | dd of=image conv=notrunc status=none`, oldData, strayAt, table))
	content, err := os.ReadFile(filepath.Join(root, "image"))
	must(t, err)
	settings.Disk = "/disk"
	target := For(&config.Config{Root: root, Image: settings})
	source := image.Source{URL: filepath.Join(root, "image"), Checksum: fmt.Sprintf("sha256:%x", sha256.Sum256(content))}
	must(t, target.Stage(t.Context(), source, lease.Script, nil))
	return target
}

// leftOn tells what a disk still has of its past.
func leftOn(t *testing.T, target Target, name string) string {
	t.Helper()
	found := shell(t, target.config.Root, fmt.Sprintf("blkid -p -O %d -s TYPE -o value %s || true", strayAt, name))
	content, err := os.ReadFile(filepath.Join(target.config.Root, name))
	must(t, err)
	if bytes.Contains(content, []byte(oldData)) {
		found += "data"
	}
	return strings.Join(strings.Fields(found), " ")
}

func TestNothingOldOutlastsAReinstall(t *testing.T) {
	for _, table := range []string{"gpt", "dos"} {
		t.Run(table, func(t *testing.T) {
			target := staged(t, table, config.Image{WipeDisks: []string{"/mirror"}})
			must(t, target.Reboot(t.Context()))
			wantLeft(t, target, map[string]string{"disk": "", "mirror": "", "data": "ext4 data"})
			must(t, target.CheckWritten())
		})
	}
}

func wantLeft(t *testing.T, target Target, want map[string]string) {
	t.Helper()
	for name, want := range want {
		if got := leftOn(t, target, name); got != want {
			t.Errorf("%s has %q, want %q", name, got, want)
		}
	}
}

func TestAQuickEraseTakesOnlyTheEdges(t *testing.T) {
	target := staged(t, "gpt", config.Image{WipeDisks: []string{"/mirror"}, Erase: config.QuickErase})
	must(t, target.Reboot(t.Context()))
	wantLeft(t, target, map[string]string{"disk": "ext4 data", "mirror": "ext4 data"})
	shell(t, target.config.Root, "cmp -n 8M mirror /dev/zero; cmp -n 8M -i 292M:0 mirror /dev/zero")
	must(t, target.CheckWritten())

	d := disk{Bytes: 300 << 20, Block: sysfs.Device(fakeSysfs(t, "sda/sda1/partition=1", "sda/sda1/start=157696", "sda/sda1/size=65536") + "/sda")}
	if want := []image.Range{{Offset: strayAt, Length: edgeBytes}, {Offset: strayAt + 24<<20, Length: edgeBytes}}; !slices.Equal(d.edges()[2:], want) {
		t.Errorf("the edges are %v, want the disk's and %v", d.edges(), want)
	}
}

func TestTheEstimateOfAnErase(t *testing.T) {
	for queue, want := range map[string]time.Duration{
		"rotational=1": 116 * time.Minute, "rotational=0": 43 * time.Minute, "write_zeroes_max_bytes=4096": 0,
	} {
		d := disk{Bytes: 1 << 40, Block: sysfs.Device(fakeSysfs(t, "queue/"+queue))}
		if got := d.eraseTime().Truncate(time.Minute); got != want {
			t.Errorf("%s: got %s, want %s", queue, got, want)
		}
	}
}

// The power goes between the write and the erase.
func TestAnEraseThatWasCutShortIsFoundOut(t *testing.T) {
	target := staged(t, "dos", config.Image{WipeDisks: []string{"/mirror"}})
	p, err := readPlan(target.staged(planFile))
	must(t, err)
	must(t, p.markUnerased(target.staged(rawFile)))
	must(t, p.write(target.staged(rawFile), target.firmware(), func() {}))
	shell(t, target.config.Root, "cmp -n 440 disk image; cmp -n 8M mirror /dev/zero") // only the new system boots
	if got := fmt.Sprint(target.CheckWritten()); !strings.Contains(got, "old data may be left") {
		t.Errorf("got %q", got)
	}
	shell(t, target.config.Root, "rm disk")
	if got := fmt.Sprint(target.CheckWritten()); !strings.Contains(got, "cannot tell") {
		t.Errorf("with no disk to look at, got %q", got)
	}
}

func TestNoDiskIsWrittenUnlessAllCanBe(t *testing.T) {
	for name, tc := range map[string]struct{ change, want string }{
		"gone":          {"rm mirror", "image.wipeDisks[0] /mirror is missing"},
		"another":       {"rm mirror; ln -s data mirror", "other disks since the download"},
		"the same disk": {"rm mirror; ln -s disk mirror", "named before it"},
	} {
		t.Run(name, func(t *testing.T) {
			target := staged(t, "gpt", config.Image{WipeDisks: []string{"/mirror"}})
			shell(t, target.config.Root, tc.change)
			if got := fmt.Sprint(target.Reboot(t.Context())); !strings.Contains(got, tc.want) {
				t.Errorf("got %q, want %q", got, tc.want)
			}
			shell(t, target.config.Root, "cmp disk data")
		})
	}
}

func TestAPlanOfVersion1IsCarriedOut(t *testing.T) {
	target := staged(t, "gpt", config.Image{})
	released := fmt.Sprintf(`{"version":1,"disk":{"node":%q,"bytes":314572800,"sectorBytes":512},"layout":{"ranges":[{"Offset":0,"Length":8388608},`+
		`{"Offset":178257920,"Length":136314880}],"sectorBytes":512,"drive":{"Offset":178257920,"Length":134217728}}}`, filepath.Join(target.config.Root, "disk"))
	must(t, os.WriteFile(target.staged(planFile), []byte(released), 0o600))
	must(t, target.Reboot(t.Context()))
	shell(t, target.config.Root, "cmp -n 440 disk image")
	wantLeft(t, target, map[string]string{"disk": "", "mirror": "ext4 data"})
}
