package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

func TestRetireErase(t *testing.T) {
	l := lab.Start(t)
	withDisk := func(name string) (h *lab.Host, disk string) {
		h = l.AddHost(name, lab.Configured("image: {disk: /disk}"), func(h *lab.Host) {
			disk = filepath.Join(h.Root, "disk")
			l.Must(os.MkdirAll(h.Root, 0o755))
			l.Must(os.WriteFile(disk, bytes.Repeat([]byte("our key."), 1<<17), 0o600))
		})
		l.Wait("the Host to name its disk", func() bool { return len(h.Object().Status.Erasure.SystemDisks) == 1 })
		return h, disk
	}
	wantRefused := func(h *lab.Host, exit int, text string, flags ...string) {
		t.Helper()
		got := l.CoordinatorCommand(append([]string{"host", "retire", h.Name, "--erase", "--wait=5m"}, flags...)...)
		if got.ExitCode != exit || !strings.Contains(got.Stderr, text) {
			t.Fatalf("got %+v, want exit status %d and %q", got, exit, text)
		}
	}
	awaitShutdown := func(h *lab.Host, disk string) {
		t.Helper()
		l.WaitCondition(h, v1alpha1.Released, v1alpha1.ReasonErasingSystem)
		h.WaitLog("system disks are erased", 1)
		data, err := os.ReadFile(disk)
		if l.Must(err); !bytes.Equal(data, make([]byte, 1<<20)) {
			t.Error("the system disk is not erased")
		}
		h.PowerOff()
		l.WaitHostGone(h)
		l.WaitEvent("what was not seen", func(e corev1.Event) bool {
			return e.InvolvedObject.Name == h.Name && e.Reason == "EraseUnconfirmed" && strings.Contains(e.Message, "Not confirmed: the erase of the system on /disk")
		})
	}

	step(t, "a bound host is cleaned first", func() {
		h, disk := withDisk("bound")
		m := l.CreateMachine("m")
		l.WaitProvisioned(m, h)
		l.RetireHost(h, "--erase")
		awaitShutdown(h, disk)
		l.WantRan(h, lab.DeprovisionHook, 1)
		l.WaitFailed(m)
		l.DeleteMachine(m)
		l.WaitGone(m)
	})
	step(t, "no disk is guessed, and force is refused", func() {
		h := l.AddHost("plain")
		wantRefused(h, 1, "set image.disk")
		wantRefused(h, 2, "force", "--force")
		if h.Object().DeletionTimestamp != nil {
			t.Error("the Host is deleted")
		}
	})
	step(t, "a free host's erase fails, and is ordered again", func() {
		h, disk := withDisk("free")
		l.Must(os.Rename(disk, disk+".away"))
		wantRefused(h, 1, "image.disk /disk is missing")
		for _, flag := range []string{"--yes", "--force"} {
			if got := l.CoordinatorCommand("host", "retire", h.Name, flag); got.ExitCode != 1 || !strings.Contains(got.Stderr, "refused: the erase") {
				t.Fatalf("with %s and no --erase: got %+v", flag, got)
			}
		}
		l.Must(os.Rename(disk+".away", disk))
		stdout, wait := l.StartCoordinatorCommand("host", "retire", h.Name, "--erase", "--wait=5m")
		awaitShutdown(h, disk)
		if stdout.Scan(); !strings.Contains(stdout.Text(), "retired. Not confirmed") || wait() != 0 {
			t.Errorf("the command says %q", stdout.Text())
		}
	})
	step(t, "a failed erase is abandoned", func() {
		h, disk := withDisk("abandoned")
		l.Must(os.Remove(disk))
		wantRefused(h, 1, "--abandon-erase")
		l.RetireHost(h, "--abandon-erase")
		l.WaitHostGone(h)
	})
}
