// Package mediumtest makes the smallest tree from which an agent builds a boot medium.
// That medium has its ticket, and does not boot.
package mediumtest

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"os"
	"path/filepath"
)

// Modules is the folder of the kernel's modules, and Release is that kernel's.
const (
	Release = "6.1.0-test"
	Modules = "lib/modules/" + Release
)

// Files maps a path under a root to its content.
type Files map[string]string

// Debian returns the files of such a host, with one driver and its firmware.
func Debian() Files {
	const driver = "kernel/drivers/net/ethernet/card.ko"
	return Files{
		"boot/vmlinuz-" + Release:                           "kernel",
		"boot/config-" + Release:                            "\nCONFIG_RD_ZSTD=y\n",
		Modules + "/modules.dep":                            driver + ":\n",
		Modules + "/modules.alias":                          "alias pci:v00001234d* card\n",
		Modules + "/modules.builtin":                        "kernel/drivers/net/bonding/bonding.ko\nkernel/net/8021q/8021q.ko\n",
		Modules + "/" + driver:                              Module("card.bin"),
		"lib/firmware/card.bin":                             "firmware",
		"etc/ssl/certs/ca-certificates.crt":                 "certificates",
		"usr/lib/shim/shimx64.efi.signed":                   "shim",
		"usr/lib/shim/shimaa64.efi.signed":                  "shim",
		"usr/lib/grub/x86_64-efi-signed/grubx64.efi.signed": "grub",
		"usr/lib/grub/arm64-efi-signed/grubaa64.efi.signed": "grub",
	}
}

// WriteTree writes Debian's files under root, and a stand-in for the agent's program.
func WriteTree(root string) error {
	return cmp.Or(Debian().Write(root), Files{"proc/self/exe": "agent"}.Write(root))
}

// Write writes the files under root.
func (f Files) Write(root string) error {
	for name, content := range f {
		file := filepath.Join(root, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(content), 0o644)); err != nil {
			return err
		}
	}
	return nil
}

// Module returns a kernel module that has no code, and names that firmware.
func Module(firmware ...string) string {
	const headerBytes, sectionBytes, sections, names = 64, 64, 3, "\x00.modinfo\x00"
	info := "license=GPL\x00"
	for _, name := range firmware {
		info += "firmware=" + name + "\x00"
	}
	const namesAt = headerBytes + sections*sectionBytes
	var object bytes.Buffer
	_ = binary.Write(&object, binary.LittleEndian, struct { // all of it has a fixed size
		elf.Header64
		Sections [sections]elf.Section64
	}{
		elf.Header64{
			Ident: [elf.EI_NIDENT]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)},
			Type:  uint16(elf.ET_REL), Version: uint32(elf.EV_CURRENT),
			Shoff: headerBytes, Shentsize: sectionBytes, Shnum: sections, Shstrndx: 1,
		},
		[sections]elf.Section64{
			1: {Type: uint32(elf.SHT_STRTAB), Off: namesAt, Size: uint64(len(names))},
			2: {Name: 1, Type: uint32(elf.SHT_PROGBITS), Off: namesAt + uint64(len(names)), Size: uint64(len(info))},
		},
	})
	return object.String() + names + info
}
