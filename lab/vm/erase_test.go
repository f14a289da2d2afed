//go:build vm

package vm

import (
	"bytes"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/qemu"
	"github.com/hostlease/hostlease/lease"
)

func TestSecureErase(t *testing.T) {
	const marker, nvme = "a-tenants-marker", "/dev/disk/by-id/nvme-QEMU_NVMe_Ctrl_" + qemu.NVMeDisk
	l, v := start(t, qemu.Plain.With(qemu.NVMe))
	holds := func(disk, text string) int {
		data, err := os.ReadFile(v.File(disk))
		l.Must(err)
		return bytes.Count(data, []byte(text))
	}
	fill := func() {
		v.Run("yes " + marker + " | dd of=" + nvme + " bs=1M count=64 iflag=fullblock conv=fsync")
		if n := holds(qemu.NVMeDisk, marker); n != 64<<20/(len(marker)+1) {
			t.Fatalf("the disk has only %d markers", n)
		}
	}
	v.Run("echo 'clean: {erase: secure, wipeDisks: [" + nvme + "]}' >>/etc/hostlease/agent.yaml; systemctl restart hostlease-agent")

	m := l.CreateMachine("worker", lab.Script("#!/bin/sh\n"))
	l.WaitProvisioned(m, v.Host)
	fill()
	release(l, v, m)
	if n := holds(qemu.NVMeDisk, marker); n > 0 {
		t.Errorf("the release has left %d markers", n)
	}
	l.Wait("the Host to show the erase", func() bool { return len(v.Object().Status.Erasure.Disks) == 1 })
	if got := v.Object().Status.Erasure.Disks[0]; got.Name != nvme || got.Method != string(lease.NVMeFormat) || got.FinishedAt.IsZero() {
		t.Errorf("the Host shows %+v", got)
	}

	fill()
	key := v.Run("sync; grep -rh -A2 'BEGIN.*PRIVATE KEY' /etc/hostlease | sed -n 2p")
	if len(key) < 32 || holds(qemu.SystemDisk, key) == 0 {
		t.Fatal("the agent's key is not found on the system disk")
	}
	boots := v.Boots()
	l.RetireHost(v.Host, "--erase")
	l.WaitHostGone(v.Host)
	l.WaitEvent("what was confirmed", func(e corev1.Event) bool {
		return e.Reason == "EraseUnconfirmed" && strings.Contains(e.Message, nvme+" by NVMeFormat")
	})
	l.Wait("the shutdown to end", func() bool { return strings.Contains(v.Console(), "reboot: Power down") || v.Boots() > boots })
	wantText(t, v.Console(), "by Overwrite", "the system disks are erased", "reboot: Power down")
	if v.Boots() > boots {
		t.Fatal("the server has restarted")
	}
	if holds(qemu.SystemDisk, key) > 0 || holds(qemu.NVMeDisk, marker) > 0 {
		t.Error("the key or a marker is left")
	}
}
