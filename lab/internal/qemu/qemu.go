// Package qemu runs hosts as virtual servers, with UEFI or a BIOS, and with ipmi_sim or the
// lab's Redfish server as their BMC. It uses no acceleration, so it runs inside other virtual machines.
//
// Call package isolate's Enter first, and package nspawn's MakeNetwork.
package qemu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fsnotify/fsnotify"
	"github.com/vishvananda/netlink"

	"github.com/hostlease/hostlease/lab/internal/ipmisim"
	"github.com/hostlease/hostlease/lab/internal/nspawn"
	"github.com/hostlease/hostlease/lab/internal/process"
	"github.com/hostlease/hostlease/lab/internal/tools"
)

const (
	// SystemDisk, DataDisk and MirrorDisk are files in a server's folder. Its own system
	// knows them as /dev/disk/by-id/virtio-NAME.
	SystemDisk = "system"
	DataDisk   = "data"
	MirrorDisk = "mirror"
	// NVMeDisk is such a file too, and has its name as its serial number.
	NVMeDisk = "nvme"

	succeeded = "lab-script-succeeded"
)

// Fetch gets all that a server is made of.
func Fetch(ctx context.Context) error {
	for _, program := range []string{"qemu-system-x86_64", "mmdebstrap", "fdisk", "debugfs", "mkfs.vfat", "mcopy", "zstd"} {
		if _, err := exec.LookPath(program); err != nil || os.Geteuid() != 0 {
			return fmt.Errorf("virtual servers need root and %s; run 'make vm-tools'", program)
		}
	}
	_, err := tools.VMTree(ctx)
	return cmp.Or(err, ipmisim.Installed())
}

// Server is a virtual server. Its disks swap their kernel names at each boot.
type Server struct {
	BMC *ipmisim.Sim // nil under Redfish

	bmc   controller
	dir   string
	disks []string
	first System // decides the hardware
	ip    netip.Addr
	tap   *netlink.Tuntap
	boots int
	stop  context.CancelFunc
	done  chan error
}

// controller is a BMC as the hardware sees it. It writes to the file commandsFile with each command.
type controller interface {
	// Commands are all so far. "power 0" and "power 1" count.
	Commands() ([]string, error)
	SetPower(on bool) error
	Close()
	// devices are QEMU's arguments for the next boot.
	devices() []string
}

const commandsFile = "commands"

type ipmi struct{ *ipmisim.Sim }

func (b ipmi) devices() []string {
	return strings.Fields(fmt.Sprintf(`-uuid %s -chardev socket,id=kcs,host=%s,port=%d,reconnect=1
		-device ipmi-bmc-extern,id=bmc,chardev=kcs -device isa-ipmi-kcs,bmc=bmc`, ipmisim.UUID, b.Endpoint.Addr(), b.Endpoint.Port()))
}

// MAC is that of the server at an address.
func MAC(ip netip.Addr) string { return fmt.Sprintf("52:54:00:00:00:%02x", ip.As4()[3]) }

// Start powers on the server whose disks are in dir, and hold that system.
func Start(ctx context.Context, dir string, ip netip.Addr, system System) (*Server, error) {
	sim, err := ipmisim.Start(ctx, dir)
	if err != nil {
		return nil, err
	}
	s, err := start(ctx, dir, ip, system, ipmi{sim}, true)
	if err != nil {
		sim.Close()
		return nil, err
	}
	s.BMC = sim
	return s, nil
}

func start(ctx context.Context, dir string, ip netip.Addr, system System, bmc controller, on bool) (*Server, error) {
	s := &Server{bmc: bmc, dir: dir, disks: []string{SystemDisk, DataDisk}, first: system, ip: ip, done: make(chan error, 1)}
	if system == Mirror {
		s.disks = append(s.disks, MirrorDisk)
	}
	if system.Has(NVMe) {
		s.disks = append(s.disks, NVMeDisk)
	}
	blank, err := os.ReadFile(s.firmware("VARS"))
	if err != nil {
		return nil, err
	}
	s.tap = &netlink.Tuntap{LinkAttrs: netlink.LinkAttrs{Name: fmt.Sprintf("tap%d", ip.As4()[3]), TxQLen: -1}, Mode: netlink.TUNTAP_MODE_TAP, Flags: netlink.TUNTAP_NO_PI}
	if err := cmp.Or(os.WriteFile(filepath.Join(dir, "variables"), blank, 0o600), netlink.LinkAdd(s.tap), nspawn.Plug(s.tap)); err != nil {
		return nil, err
	}
	orders, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	if err := orders.Add(filepath.Join(dir, commandsFile)); err != nil {
		return nil, errors.Join(err, orders.Close())
	}
	ctx, s.stop = context.WithCancel(ctx)
	go func() { s.done <- errors.Join(s.supplyPower(ctx, on, orders.Events), orders.Close()) }()
	return s, nil
}

func (s *Server) bios() bool { return s.first == Mirror }

// firmware returns OVMF's file of CODE or of VARS.
func (s *Server) firmware(part string) string {
	if s.first.Has(SecureBoot) {
		return "/usr/share/OVMF/OVMF_" + part + "_4M.ms.fd"
	}
	return "/usr/share/OVMF/OVMF_" + part + "_4M.fd"
}

// supplyPower runs QEMU as the BMC says, and anew for each reboot.
func (s *Server) supplyPower(ctx context.Context, on bool, orders <-chan fsnotify.Event) error {
	var machine *process.Process
	var exited <-chan struct{}
	cut := func() {
		if exited != nil {
			machine.Kill()
		}
		exited = nil
	}
	defer cut()
	for obeyed := 0; ; {
		commands, err := s.bmc.Commands()
		for ; obeyed < len(commands); obeyed++ {
			if state, isPower := strings.CutPrefix(commands[obeyed], "power "); isPower {
				if on = state == "1"; !on {
					cut()
				}
			}
		}
		if err == nil && on && exited == nil {
			if machine, err = s.boot(); err == nil {
				exited = machine.Exited()
			}
		}
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-orders:
		case <-exited:
			console := s.Console()
			exited, on = nil, strings.LastIndex(console, "reboot: Restarting") > strings.LastIndex(console, s.loaderStart())
			if err := s.bmc.SetPower(on); err != nil {
				return err
			}
		}
	}
}

func (s *Server) boot() (*process.Process, error) {
	disks := slices.Clone(s.disks)
	if s.boots++; s.boots%2 == 0 {
		slices.Reverse(disks)
	}
	args := strings.Fields(fmt.Sprintf(`-machine q35 -accel tcg -m 2048 -nodefaults -display none -no-reboot
		-chardev file,id=console,path=console.log,append=on -serial chardev:console -device i6300esb
		-netdev tap,id=net,ifname=%s,script=no,downscript=no -device virtio-net-pci,netdev=net,mac=%s,romfile=`, s.tap.Name, MAC(s.ip)))
	args = append(args, s.bmc.devices()...)
	if !s.bios() {
		args = append(args, "-drive", "if=pflash,format=raw,readonly=on,file="+s.firmware("CODE"), "-drive", "if=pflash,format=raw,file=variables")
	}
	if s.first.Has(SecureBoot) {
		args = append(args, "-machine", "smm=on", "-global", "driver=cfi.pflash01,property=secure,value=on")
	}
	for _, disk := range disks {
		device := fmt.Sprintf("virtio-blk-pci,drive=%s,serial=%[1]s", disk)
		if disk == NVMeDisk {
			device = fmt.Sprintf("nvme,drive=%s,serial=%[1]s", disk)
		}
		if s.bios() && disk == SystemDisk {
			device += ",bootindex=0"
		}
		if s.first.Has(Sectors4K) {
			device += ",logical_block_size=4096,physical_block_size=4096"
		}
		args = append(args, "-drive", fmt.Sprintf("if=none,format=raw,discard=unmap,id=%s,file=%[1]s", disk), "-device", device)
	}
	return process.Start(process.Spec{Name: "qemu", Dir: s.dir, Path: "qemu-system-x86_64", Args: args})
}

// Close cuts the power, and removes the disks.
func (s *Server) Close() error {
	s.stop()
	err := <-s.done
	s.bmc.Close()
	for _, disk := range s.disks {
		err = errors.Join(err, os.Remove(filepath.Join(s.dir, disk)))
	}
	return errors.Join(err, netlink.LinkDel(s.tap))
}

// Console returns all that the server has written to its serial port.
func (s *Server) Console() string {
	return process.ReadLog(filepath.Join(s.dir, "console.log")).Text
}

func (s *Server) loaderStart() string {
	if s.bios() {
		return "GRUB: starting"
	}
	return "BdsDxe: starting"
}

// Boots counts how often the firmware has started a loader.
func (s *Server) Boots() int { return strings.Count(s.Console(), s.loaderStart()) }

// Run runs a shell script on the server, over its network, and returns all its output.
func (s *Server) Run(ctx context.Context, script string) (string, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(s.ip.String(), shellPort))
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_, err = io.WriteString(conn, script+"\nexit\n")
	out, readErr := io.ReadAll(conn)
	text, ok := strings.CutSuffix(string(out), succeeded+"\n")
	if !ok {
		return text, cmp.Or(err, readErr, errors.New("the script failed"))
	}
	return text, nil
}
