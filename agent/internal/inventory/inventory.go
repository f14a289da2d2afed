// Package inventory describes the machine that the agent runs on. It only
// reads, and leaves empty what it cannot learn.
package inventory

import (
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"github.com/jaypipes/ghw"
	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/lease"
)

// maxDevices keeps the report of a host with a large SAN within its size limit.
const maxDevices = 64

var quiet, noTools = ghw.WithDisableWarnings(), ghw.WithDisableTools()

// Gather reads the hardware and the operating system's name. A test root has
// accelerators of its own, and NICs if it has sys/class/net. The rest is the machine's.
func Gather(root string) lease.Inventory {
	inv := machine()
	inv.Accelerators, inv.EphemeralBytes = accelerators(root), ephemeralBytes(root)
	inv.Firmware, inv.SecureBoot = ownFirmware(root)
	if _, err := os.Stat(filepath.Join(root, "sys/class/net")); err != nil {
		root = "/"
	}
	if network, err := ghw.Network(quiet, noTools, ghw.WithChroot(root)); err == nil {
		inv.NICs = physicalNICs(network.NICs)
	}
	return inv
}

var machine = sync.OnceValue(readMachine)

func readMachine() lease.Inventory {
	inv := lease.Inventory{Architecture: runtime.GOARCH}
	if release, err := os.ReadFile("/etc/os-release"); err == nil {
		inv.OS = prettyName(string(release))
	}
	var uname unix.Utsname
	if unix.Uname(&uname) == nil {
		inv.Kernel = unix.ByteSliceToString(uname.Release[:])
	}
	if cpu, err := ghw.CPU(quiet); err == nil && len(cpu.Processors) > 0 {
		inv.CPUs, inv.CPUModel = int32(cpu.TotalHardwareThreads), known(cpu.Processors[0].Model)
	}
	if memory, err := ghw.Memory(quiet); err == nil {
		inv.MemoryBytes = max(0, memory.TotalUsableBytes) // as a Node counts it
	}
	if p, err := ghw.Product(quiet); err == nil {
		inv.Manufacturer, inv.Model, inv.Serial, inv.UUID = known(p.Vendor), known(p.Name), known(p.SerialNumber), known(p.UUID)
	}
	if block, err := ghw.Block(quiet, noTools); err == nil {
		inv.Disks = physicalDisks(block.Disks)
	}
	return inv
}

// ephemeralBytes measures the file system on which the kubelet's folder is, or would be made.
func ephemeralBytes(root string) int64 {
	for _, folder := range []string{"var/lib/kubelet", "var/lib", "var", "."} {
		var fs unix.Statfs_t
		if unix.Statfs(filepath.Join(root, folder), &fs) == nil {
			return int64(fs.Blocks) * fs.Frsize
		}
	}
	return 0
}

// MachineID is that of the system under root, as a kubelet reports it.
func MachineID(root string) string {
	text, _ := os.ReadFile(filepath.Join(root, "etc/machine-id")) // what is absent proves nothing
	if id := strings.TrimSpace(string(text)); id != "uninitialized" && len(id) <= 64 {
		return id
	}
	return ""
}

func physicalDisks(all []*ghw.Disk) []lease.Disk {
	var disks []lease.Disk
	for _, d := range all {
		if (d.DriveType == ghw.DriveTypeHDD || d.DriveType == ghw.DriveTypeSSD) && d.SizeBytes > 0 && len(disks) < maxDevices {
			disks = append(disks, lease.Disk{
				Name: d.Name, SizeBytes: int64(d.SizeBytes), Model: known(d.Model), Serial: known(d.SerialNumber),
				Rotational: d.DriveType == ghw.DriveTypeHDD,
			})
		}
	}
	return disks
}

func physicalNICs(all []*ghw.NIC) []lease.NIC {
	var nics []lease.NIC
	for _, n := range all {
		if !n.IsVirtual && len(nics) < maxDevices {
			speed, _ := strconv.ParseInt(n.Speed, 10, 32) // a link that is down has none, or -1
			nics = append(nics, lease.NIC{Name: n.Name, MAC: n.MACAddress, SpeedMbps: int32(max(0, speed))})
		}
	}
	return nics
}

// known drops ghw's word for a value that it could not read.
func known(value string) string {
	if value == "unknown" {
		return ""
	}
	return strings.TrimSpace(value)
}

func prettyName(osRelease string) string {
	for line := range strings.Lines(osRelease) {
		if name, ok := strings.CutPrefix(line, "PRETTY_NAME="); ok {
			return strings.Trim(name, "\"'\n")
		}
	}
	return ""
}
