//go:build vm

package vm

import (
	"bytes"
	"flag"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/qemu"
	"github.com/hostlease/hostlease/lab/internal/redfish"
)

// The lab's network has no DHCP.
func TestAnEmptyServerBecomesANode(t *testing.T) {
	for name, system := range map[string]qemu.System{"plain": qemu.CloudInit, "secure-boot": qemu.CloudInit.With(qemu.SecureBoot)} {
		t.Run(name, func(t *testing.T) {
			l := lab.Start(t)
			v := l.AddEmptyVM("vm", system)
			raw := filepath.Join(t.TempDir(), "image.raw")
			l.Must(qemu.WriteDisk(t.Context(), raw, 1572, system.With(qemu.Containerd), l.NodeFiles(v.Host)))
			l.Must(exec.CommandContext(t.Context(), "zstd", "--quiet", "--rm", "-1", raw).Run())
			install(t, l, v, l.ServeImage(raw+".zst"))
			if system.Has(qemu.SecureBoot) {
				wantText(t, v.Run("dmesg | grep -i 'secure boot'"), "enabled")
			}
			v.Run("systemctl start lab-image")
			l.WaitRunning(l.CreateMachine("worker", lab.Joining()))
			l.Wait("the Node to be Ready", func() bool {
				return strings.Contains(l.Kubectl("get", "node", v.Name).Stdout, " Ready ")
			})
		})
	}
}

func TestRescueAfterAPowerCut(t *testing.T) {
	l := lab.Start(t)
	v := l.AddEmptyVM("vm", qemu.Plain)
	image := serve(t, l, qemu.CloudInit)
	install(t, l, v, image)
	journal, table := v.Object().Spec.JournalID, firstSector(t, v)

	m := l.CreateMachine("m", lab.FromImage(serve(t, l, qemu.MBR).Image), lab.Script("#!/bin/sh\n"))
	l.Wait("the image's write to begin", func() bool { return !bytes.Equal(firstSector(t, v), table) })
	l.Must(v.CutPower())
	if r := l.CoordinatorCommand(installCommand(v, image)...); r.ExitCode != 1 || !strings.Contains(r.Stderr, "Machine") {
		t.Errorf("a rescue under a Machine gave %+v", r)
	}
	l.DeleteMachine(m)
	l.WaitGone(m)

	install(t, l, v, image)
	if got := v.Object().Spec.JournalID; got == journal || got == "" {
		t.Errorf("the journal is %q, and was %q", got, journal)
	}
	l.WaitProvisioned(l.CreateMachine("next", lab.Script("#!/bin/sh\n")), v.Host)
}

func TestAFailedInstallChangesNothing(t *testing.T) {
	l := lab.Start(t)
	v := l.AddEmptyVM("vm", qemu.Plain)
	image, bmc := serve(t, l, qemu.CloudInit), v.Chassis.Redfish
	state := func() string {
		return digest(t, v.File(qemu.SystemDisk)) + digest(t, v.File(qemu.DataDisk)) + bmc.Boot(redfish.SystemPath)
	}
	before := state()
	fails := func(hint v1alpha1.DiskHint, cause ...string) {
		t.Helper()
		lab.Edit(l, v.Name, func(h *v1alpha1.Host) { h.Spec.SystemDisk = &hint })
		r := l.CoordinatorCommand(installCommand(v, image)...)
		wantText(t, r.Stderr, cause...)
		l.Wait("the attempt to close", func() bool { return len(v.Object().Spec.Fencing.Open) == 0 })
		if _, _, inserted := bmc.Medium(); r.ExitCode != 1 || inserted || state() != before {
			t.Errorf("exit %d; the medium is inserted: %t; disks and boot order are as before: %t", r.ExitCode, inserted, state() == before)
		}
	}
	fails(v1alpha1.DiskHint{Rotational: new(true)}, "spec.systemDisk", qemu.SystemDisk, qemu.DataDisk)
	image.Checksum = "sha256:" + strings.Repeat("0", 64)
	fails(v1alpha1.DiskHint{SerialNumber: qemu.SystemDisk}, "checksum")
}

// TestInstallTime reports a figure, and so runs only when it is asked for by name.
func TestInstallTime(t *testing.T) {
	if !strings.Contains(flag.Lookup("test.run").Value.String(), "InstallTime") {
		t.Skip("it needs the machine to itself")
	}
	l := lab.Start(t)
	v := l.AddEmptyVM("vm", qemu.Plain.With(qemu.NVMe))
	image := serve(t, l, qemu.CloudInit)
	took := install(t, l, v, image)
	t.Logf("%v", v.Object().Spec.Installation.Steps)

	began := time.Now()
	v.Run("TMPDIR=/dev/shm hostlease-agent image write " + image.URL + " --target /dev/nvme0n1 --checksum " + image.Checksum)
	write := time.Since(began)
	began = time.Now()
	for range 2 {
		v.Run("sync")
		connected := strings.Count(v.Console(), "Connected to etcd")
		l.Must(v.PowerCycle())
		l.Wait("the agent to be back", func() bool { return strings.Count(v.Console(), "Connected to etcd") > connected })
	}
	boots := time.Since(began)
	t.Logf("install %s; two boots %s; image write %s; ratio %.2f", took, boots, write, float64(took)/float64(boots+write))
}

func installCommand(v *lab.VM, image *lab.ServedImage) []string {
	return []string{"host", "install", v.Name, "--image", image.URL, "--checksum", image.Checksum, "--yes"}
}

// install checks what every install promises.
func install(t *testing.T, l *lab.Lab, v *lab.VM, image *lab.ServedImage) time.Duration {
	t.Helper()
	bmc := v.Chassis.Redfish
	data, boots, override, began := digest(t, v.File(qemu.DataDisk)), v.Boots(), bmc.Boot(redfish.SystemPath), time.Now()
	steps, wait := l.StartCoordinatorCommand(installCommand(v, image)...)
	for steps.Scan() {
		t.Log(steps.Text())
	}
	if code := wait(); code != 0 {
		t.Fatalf("the command ended with %d; the console has:\n%s", code, v.Console())
	}
	l.WaitPhase(v.Host, v1alpha1.PhaseAvailable)
	took := time.Since(began)
	t.Logf("from the order to Available: %s", took.Round(time.Second))
	if _, _, inserted := bmc.Medium(); inserted || bmc.Boot(redfish.SystemPath) != override {
		t.Errorf("the medium is inserted: %t; the override is %q, and was %q", inserted, bmc.Boot(redfish.SystemPath), override)
	}
	if got := v.Boots() - boots; got != 2 {
		t.Errorf("the install took %d boots, want 2", got)
	}
	if digest(t, v.File(qemu.DataDisk)) != data {
		t.Error("the data disk has changed")
	}
	if strings.Contains(v.Console(), lab.ImagePassword) {
		t.Error("the image's password is on the console")
	}
	wantText(t, v.Run("hostname; cat /etc/lab-system"), v.Name+"\ncloud-init")
	return took
}

func firstSector(t *testing.T, v *lab.VM) []byte {
	t.Helper()
	disk, err := os.Open(v.File(qemu.SystemDisk))
	if err != nil {
		t.Fatal(err)
	}
	defer disk.Close()
	sector := make([]byte, 512)
	if _, err := io.ReadFull(disk, sector); err != nil {
		t.Fatal(err)
	}
	return sector
}
