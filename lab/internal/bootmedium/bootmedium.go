// Package bootmedium stands in for a server that boots from virtual media.
package bootmedium

import (
	"bytes"
	"errors"
	"io"

	"github.com/hostlease/hostlease/lab/internal/redfish"
	"github.com/hostlease/hostlease/lease"
)

// Ticket reads all of the inserted medium, as a boot does, and returns its ticket.
func Ticket(bmc *redfish.Server) (lease.Ticket, error) {
	const blockBytes = 2048 // each file of an ISO starts a block
	medium, size, inserted := bmc.Medium()
	if !inserted {
		return lease.Ticket{}, errors.New("no medium is inserted")
	}
	iso := make([]byte, size)
	if _, err := io.ReadFull(io.NewSectionReader(medium, 0, size), iso); err != nil {
		return lease.Ticket{}, err
	}
	for at := 0; at < len(iso); at += blockBytes {
		text, _, _ := bytes.Cut(iso[at:], []byte{0})
		if ticket, err := lease.ParseTicket(text); err == nil {
			return ticket, nil
		}
	}
	return lease.Ticket{}, errors.New("the medium has no ticket")
}
