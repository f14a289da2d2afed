// Package efi reads and writes the firmware's variables, through efivarfs.
package efi

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Folder is where Linux offers the variables.
const Folder = "/sys/firmware/efi/efivars"

const (
	global = "-8be4df61-93ca-11d2-aa0d-00e098032b8c"
	note   = "HostleaseDeclined-6f1d3c52-8a47-4e0b-9c35-d2b7a91e04c8"

	// lasting is non-volatile, and seen both at boot and at run time.
	lasting         = 7
	attributesBytes = 4
	maxNoteBytes    = 400
)

// Variables is a mounted efivarfs.
type Variables string

// Present reports whether the host was booted by UEFI.
func (v Variables) Present() bool {
	_, err := os.Stat(filepath.Dir(string(v)))
	return err == nil
}

// Writable returns why no boot entry could be made.
func (v Variables) Writable() error {
	return unix.Access(filepath.Join(string(v), "BootOrder"+global), unix.W_OK)
}

// SecureBoot reports whether the firmware runs only signed loaders.
func (v Variables) SecureBoot() bool {
	value, _ := v.read("SecureBoot" + global) // firmware without it has no such variable
	return len(value) == 1 && value[0] == 1
}

// LeaveNote keeps a short text for the next boot.
func (v Variables) LeaveNote(text string) error {
	return v.write(note, []byte(text[:min(len(text), maxNoteBytes)]))
}

// TakeNote returns the text that LeaveNote kept, if any, and removes it.
func (v Variables) TakeNote() string {
	text, _ := v.read(note) // a note that cannot be read is none
	v.remove(note)
	return string(text)
}

// remove reports nothing: a variable that stays costs only its few bytes.
func (v Variables) remove(name string) {
	if file, err := os.Open(filepath.Join(string(v), name)); err == nil {
		// Linux makes a variable that it does not know immutable.
		_ = unix.IoctlSetPointerInt(int(file.Fd()), unix.FS_IOC_SETFLAGS, 0)
		_ = file.Close()
		_ = os.Remove(file.Name())
	}
}

// read returns nothing for a variable that does not exist.
func (v Variables) read(name string) ([]byte, error) {
	data, err := os.ReadFile(filepath.Join(string(v), name))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return data[min(len(data), attributesBytes):], err
}

// write needs attributes and value in one call.
func (v Variables) write(name string, value []byte) error {
	return os.WriteFile(filepath.Join(string(v), name), append(binary.LittleEndian.AppendUint32(nil, lasting), value...), 0o644)
}
