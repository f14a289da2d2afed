package medium

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/fat16"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"
	"github.com/diskfs/go-diskfs/partition/mbr"

	"github.com/hostlease/hostlease/agent/internal/medium/boot"
)

const (
	label = "HOSTLEASE"
	// The firmware reads only espFile, a FAT with the loaders. El Torito cannot
	// state a size from 32 MiB, so the kernel and the initrd lie beside it.
	espFile  = "/efi.img"
	espBytes = 12 << 20

	blockBytes, sectorBytes = 2048, 512
)

// writeISO gathers the medium's files in the folder, and makes out of them. It leaves gaps for those with the ticket.
func (r recipe) writeISO(initrd *io.SectionReader, folder, out string) (gaps, error) {
	// GRUB searches every disk for this name, so no other medium may have it.
	own := "/" + strings.ToLower(rand.Text()[:8])
	config := fmt.Sprintf("search --no-floppy --file --set=root %[1]s/linux\nlinux %[1]s/linux %[2]s\ninitrd %[1]s/initrd\nboot\n", own, r.commandLine())
	// From a CD, GRUB looks for its config in the ISO, and from a stick in the FAT.
	inESP, inISO := contents{}, contents{own + "/linux": copyOf(r.kernel)}
	ticket := bytes.NewReader(r.ticket.Encode())
	missing := gaps{boot.TicketFile: io.NewSectionReader(ticket, 0, ticket.Size()), own + "/initrd": initrd}
	for _, vendor := range append([]string{"BOOT"}, r.vendors...) {
		name := "/EFI/" + vendor + "/grub.cfg"
		inESP[name], inISO[name] = text(config), text(config)
	}
	inESP["/EFI/BOOT/BOOT"+strings.ToUpper(arch.efi)+".EFI"] = copyOf(r.shim)
	inESP["/EFI/BOOT/grub"+arch.efi+".efi"] = copyOf(r.grub)
	if err := cmp.Or(inISO.writeFolder(folder), missing.reserve(folder)); err != nil {
		return nil, err
	}
	if err := create(folder+espFile, inESP.writeFAT); err != nil {
		return nil, fmt.Errorf("put shim and GRUB in %d MiB: %w", espBytes>>20, err)
	}
	return missing, create(out, func(f *os.File) error {
		iso, err := iso9660.Create(file.New(f, false), 0, 0, blockBytes, folder)
		if err != nil {
			return err
		}
		entry := &iso9660.ElToritoEntry{Platform: iso9660.EFI, Emulation: iso9660.NoEmulation, BootFile: espFile}
		err = iso.Finalize(iso9660.FinalizeOptions{RockRidge: true, VolumeIdentifier: label, ElTorito: &iso9660.ElTorito{Entries: []*iso9660.ElToritoEntry{entry}}})
		if err != nil {
			return err
		}
		return addPartition(f)
	})
}

var serialConsole = regexp.MustCompile(`\bconsole=tty[A-Z]+\d[\w,]*`)

func (r recipe) commandLine() string {
	// A site's servers tend to have their BMC on the same serial port.
	consoles := arch.consoles
	own, _ := r.tree.Read("/proc/cmdline") // a test root has none
	if serial := serialConsole.Find(own); serial != nil {
		consoles = "console=tty0 " + string(serial)
	}
	afterPanic := "panic=10"
	if r.manual {
		afterPanic = "panic=0"
	}
	// The timer check panics in a virtual server whose host is busy.
	return "quiet no_timer_check printk.devkmsg=on scsi_mod.scan=sync " + afterPanic + " " + consoles
}

// addPartition makes the ISO boot from a stick, by an MBR whose one partition is the FAT.
func addPartition(iso *os.File) error {
	const catalogAt, imageAt = 17*blockBytes + 0x47, 0x28 // in El Torito's boot record, and in its catalog
	block := make([]byte, 4)
	if _, err := iso.ReadAt(block, catalogAt); err != nil {
		return err
	}
	if _, err := iso.ReadAt(block, int64(binary.LittleEndian.Uint32(block))*blockBytes+imageAt); err != nil {
		return err
	}
	esp := &mbr.Partition{Type: mbr.EFISystem, Start: binary.LittleEndian.Uint32(block) * (blockBytes / sectorBytes), Size: espBytes / sectorBytes}
	table := mbr.Table{Partitions: []*mbr.Partition{esp}, LogicalSectorSize: sectorBytes, PhysicalSectorSize: sectorBytes}
	return table.Write(iso, 0)
}

// contents has a writer for each path in a file system.
type contents map[string]func(io.Writer) error

func text(s string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, s)
		return err
	}
}

func copyOf(name string) func(io.Writer) error {
	return func(w io.Writer) error {
		content, err := os.ReadFile(name) // go-diskfs writes the whole FAT anew for each write
		if err == nil {
			_, err = w.Write(content)
		}
		return err
	}
}

func (c contents) writeFolder(folder string) error {
	for name, write := range c {
		if err := create(folder+name, func(f *os.File) error { return write(f) }); err != nil {
			return err
		}
	}
	return nil
}

func (c contents) writeFAT(f *os.File) error {
	if err := f.Truncate(espBytes); err != nil {
		return err
	}
	fat, err := fat16.Create(file.New(f, false), espBytes, 0, sectorBytes, label, false)
	if err != nil {
		return err
	}
	for name, write := range c {
		if err := fat.Mkdir(path.Dir(name)); err != nil {
			return err
		}
		out, err := fat.OpenFile(name, os.O_CREATE|os.O_RDWR)
		if err != nil {
			return err
		}
		if err := cmp.Or(write(out), out.Close()); err != nil {
			return err
		}
	}
	return nil
}

func create(name string, write func(*os.File) error) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(name, os.O_CREATE|os.O_EXCL|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	return cmp.Or(write(f), f.Close())
}
