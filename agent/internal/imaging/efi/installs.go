package efi

import (
	"slices"
	"strings"
)

const (
	installs = "HostleaseInstalls-6f1d3c52-8a47-4e0b-9c35-d2b7a91e04c8"
	// keptInstalls outlast their tickets.
	keptInstalls = 8
)

// HadInstall reports whether NoteInstall has had that ID of late.
func (v Variables) HadInstall(id string) (bool, error) {
	text, err := v.read(installs)
	return slices.Contains(strings.Fields(string(text)), id), err
}

// NoteInstall keeps an installation's ID, which has no spaces.
func (v Variables) NoteInstall(id string) error {
	text, err := v.read(installs)
	if err != nil {
		return err
	}
	ids := append(strings.Fields(string(text)), id)
	v.remove(installs) // it is immutable
	return v.write(installs, []byte(strings.Join(ids[max(0, len(ids)-keptInstalls):], " ")))
}
