// Package inventory describes the machine that the agent runs on. It only
// reads, and leaves empty what it cannot learn.
package inventory

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/jaypipes/ghw"
	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/lease"
)

// maxDevices keeps the report of a host with a large SAN within its size limit.
const maxDevices = 64

// Gather reads the hardware and the operating system's name, once per process.
var Gather = sync.OnceValue(gather)

func gather() lease.Inventory {
	quiet, noTools := ghw.WithDisableWarnings(), ghw.WithDisableTools()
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
	if network, err := ghw.Network(quiet, noTools); err == nil {
		inv.NICs = physicalNICs(network.NICs)
	}
	return inv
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
			nics = append(nics, lease.NIC{Name: n.Name, MAC: n.MACAddress})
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
