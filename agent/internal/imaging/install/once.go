package install

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/hostlease/hostlease/agent/internal/imaging/efi"
)

// A snapshot of the cluster's etcd makes a spent ticket new again, and its medium may still be
// plugged in. So the server keeps a record too: in its firmware, since a later image replaces the disk.

var errTicketUsed = errors.New("this server has used this ticket before, and may be installed already; remove the medium, and look at the server")

func (i *installation) firmware() efi.Variables {
	return efi.Variables(filepath.Join(i.root, efi.Folder))
}

func (i *installation) checkTicketUnused() error {
	used, err := i.firmware().HadInstall(string(i.ticket.Installation))
	switch {
	case err != nil:
		return fmt.Errorf("read the firmware's record of installs: %w; reset the server, and order the install again", err)
	case used:
		return errTicketUsed
	}
	return nil
}

// noteTicketUsed comes before the leave to write, so that its failure costs the old system nothing.
func (i *installation) noteTicketUsed() error {
	if !i.firmware().Present() { // the medium boots by UEFI alone, so this is a test root
		return nil
	}
	if err := i.firmware().NoteInstall(string(i.ticket.Installation)); err != nil {
		return fmt.Errorf("record the install in a UEFI variable: %w; make room by removing boot entries in the firmware's setup", err)
	}
	return nil
}
