package lab

import (
	"os"
	"os/exec"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/nspawn"
	"github.com/hostlease/hostlease/lab/internal/qemu"
	"github.com/hostlease/hostlease/lab/internal/redfish"
	"github.com/hostlease/hostlease/lab/internal/tools"
)

// AddEmptyVM makes a virtual server that is off, with a blank system disk and the hardware of that
// system, and applies its Host. Its fencer is an agent whose test root has Debian's kernel and loaders.
func (l *Lab) AddEmptyVM(name string, hardware qemu.System) *VM {
	l.t.Helper()
	h := l.NewHost(name, NoHooks)
	h.IP, h.Chassis = nspawn.NextAddress(), &Chassis{lab: l, Redfish: l.NewBMC()}
	for _, blank := range []string{qemu.SystemDisk, qemu.NVMeDisk} {
		l.Must(os.WriteFile(h.File(blank), nil, 0o600))
		l.Must(os.Truncate(h.File(blank), 2<<30))
	}
	l.writeDataDisk(h)
	l.Must(l.ledgers.Add(h.dir))
	server, err := qemu.StartOff(l.t.Context(), h.dir, h.IP, hardware, h.Chassis.Redfish)
	l.Must(err)
	l.t.Cleanup(func() { l.Must(server.Close()) })
	l.Create(&v1alpha1.Host{ObjectMeta: l.Meta(h.Name), Spec: v1alpha1.HostSpec{
		Serial:     h.Chassis.Redfish.Text(redfish.SystemPath, "SerialNumber"),
		SystemDisk: &v1alpha1.DiskHint{SerialNumber: qemu.SystemDisk},
		Network:    &v1alpha1.Network{MACs: []string{qemu.MAC(h.IP)}, Address: h.IP.String() + "/24", Gateway: nspawn.Gateway.String()},
	}})

	peer := l.NewHost(name+"-peer", Fences(h))
	debian, err := tools.VMPackages(l.t.Context())
	l.Must(err)
	parts := exec.CommandContext(l.t.Context(), "cp", "--archive", "--parents", "--target-directory", peer.Root,
		"boot", "lib", "usr/lib/modules", "usr/lib/shim", "usr/lib/grub", "etc/ssl")
	parts.Dir = debian
	l.Must(parts.Run())
	l.t.Cleanup(func() { l.Must(os.RemoveAll(peer.Root)) })
	peer.Enroll()
	Edit(l, peer.Name, func(host *v1alpha1.Host) { host.Spec.Fencer, host.Spec.Cordoned = true, true })
	peer.Agent.Start()
	l.WaitCondition(h, v1alpha1.Fenceable, v1alpha1.ReasonBMCReady)
	return &VM{h, server}
}
