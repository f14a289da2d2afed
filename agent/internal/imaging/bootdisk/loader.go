package bootdisk

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"debug/pe"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/fat12"
	"github.com/diskfs/go-diskfs/filesystem/fat16"
	"github.com/diskfs/go-diskfs/filesystem/fat32"

	"github.com/hostlease/hostlease/agent/internal/imaging/efi"
	"github.com/hostlease/hostlease/agent/internal/imaging/image"
)

// processor has what UEFI calls this host's kind.
var processor = map[string]struct {
	suffix  string
	machine uint16
}{"amd64": {"x64", pe.IMAGE_FILE_MACHINE_AMD64}, "arm64": {"aa64", pe.IMAGE_FILE_MACHINE_ARM64}}[runtime.GOARCH]

// loaders are in the order of preference. A vendor's shim comes first, since
// its copy in EFI/BOOT may restart the host once more to make an entry.
var loaders = []string{"shim", "boot", "systemd-boot", "grub"}

type fat interface {
	ReadDir(string) ([]fs.DirEntry, error)
	ReadFile(string) ([]byte, error)
}

func readFAT(raw *os.File, r image.Range) (fat, error) {
	storage := file.New(raw, true)
	if volume, err := fat32.Read(storage, r.Length, r.Offset, 0); err == nil {
		return volume, nil
	}
	if volume, err := fat16.Read(storage, r.Length, r.Offset, 0); err == nil {
		return volume, nil
	}
	return fat12.Read(storage, r.Length, r.Offset, 0)
}

func findLoader(raw *os.File, table table, h Host) (*efi.Entry, error) {
	for _, p := range table.partitions() {
		if p.ESP == nil {
			continue
		}
		volume, err := readFAT(raw, p.Range)
		if err != nil {
			return nil, fmt.Errorf("the image's EFI system partition holds no FAT (%w); build it again", err)
		}
		p.ESP.Loader, err = chooseLoader(volume, h)
		return p.ESP, err
	}
	return nil, errors.New("this host boots by UEFI, and the image has no EFI system partition; use an image for UEFI, or switch the host to a BIOS")
}

func chooseLoader(volume fat, h Host) (string, error) {
	var files []string
	vendors, _ := volume.ReadDir("EFI") // with none, no loader is found
	for _, vendor := range vendors {
		entries, _ := volume.ReadDir(path.Join("EFI", vendor.Name()))
		for _, entry := range entries {
			files = append(files, path.Join("EFI", vendor.Name(), entry.Name()))
		}
	}
	var refusal error
	for _, loader := range loaders {
		for _, name := range files {
			if !strings.EqualFold(path.Base(name), loader+processor.suffix+".efi") {
				continue
			}
			switch p, runs := readProgram(volume, name); {
			case !runs:
			case !h.SecureBoot || h.Trusted.MayTrust(p.signatures, p.hash):
				return name, nil
			case len(p.signatures) == 0:
				refusal = cmp.Or(refusal, fmt.Errorf("Secure Boot is on, and the image's %s is not signed; use an image with a signed shim", name))
			default:
				refusal = cmp.Or(refusal, fmt.Errorf("Secure Boot is on, and the firmware trusts no signer of the image's %s; "+
					"use an image with a shim that 'mokutil --db' lists the CA of, or enrol that CA", name))
			}
		}
	}
	return "", cmp.Or(refusal, fmt.Errorf("the image has no UEFI loader for %s, such as EFI/BOOT/BOOT%s.EFI; use an image for this processor",
		runtime.GOARCH, strings.ToUpper(processor.suffix)))
}

// program is a loader as Secure Boot sees it.
type program struct {
	signatures []byte
	hash       [sha256.Size]byte
}

func readProgram(volume fat, name string) (_ program, runs bool) {
	data, err := volume.ReadFile(name)
	if err != nil {
		return program{}, false
	}
	parsed, err := pe.NewFile(bytes.NewReader(data))
	if err != nil {
		return program{}, false
	}
	header, ok := parsed.OptionalHeader.(*pe.OptionalHeader64)
	if !ok || parsed.Machine != processor.machine {
		return program{}, false
	}
	// The signatures end the file. Authenticode hashes the rest, but for the checksum and their own entry.
	const headerPointerAt, checksumAt, entryAt = 0x3c, 88, 168
	end := max(0, len(data)-int(header.DataDirectory[pe.IMAGE_DIRECTORY_ENTRY_SECURITY].Size))
	at := int(binary.LittleEndian.Uint32(data[headerPointerAt:]))
	if at+entryAt+8 > end {
		return program{}, false
	}
	return program{data[end:], sha256.Sum256(slices.Concat(data[:at+checksumAt], data[at+checksumAt+4:at+entryAt], data[at+entryAt+8:end]))}, true
}

func checkBootCode(raw *os.File, table table) error {
	record, ok := readRecord(raw, 0)
	code := record.Code[:]
	if !ok || runtime.GOARCH != "amd64" || bytes.Count(code, []byte{0}) > len(code)*3/4 {
		return errors.New("this host does not boot by UEFI, and the image has no boot code for a BIOS; use an image that has, or switch the host to UEFI")
	}
	// Only GRUB finds its next stage by itself.
	if _, isMBR := table.(*mbrTable); isMBR && !bytes.Contains(code, []byte("GRUB")) && !slices.ContainsFunc(record.Slots[:], slot.active) {
		return errors.New("the image's MBR has no active partition for its boot code to start; set one with 'sfdisk --activate'")
	}
	return nil
}
