// Package origin ties a state folder to the server that it was made on.
//
// A copied disk has the name, the credentials and the journal of its original,
// so no coordinator can tell the two apart. Their firmware can.
package origin

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/durable"
	"github.com/hostlease/hostlease/agent/internal/power/ownbmc"
	"github.com/hostlease/hostlease/bmc"
	"github.com/hostlease/hostlease/lease"
)

const version = 1

// ErrOtherServer means that the disk is a copy, or that the mainboard is new.
var ErrOtherServer = errors.New("was made on another server")

type note struct {
	UUID        string `json:"uuid,omitempty"`
	Serial      string `json:"serial,omitempty"`
	BoardSerial string `json:"boardSerial,omitempty"`
}

// conflicts compares like with like, since firmware wrote both sides. A number
// that only one of them has says nothing.
func (n note) conflicts(id bmc.Identity) bool {
	return errors.Is(errors.Join(
		bmc.Prove(bmc.Info{UUID: n.UUID}, bmc.Identity{UUID: id.UUID}),
		bmc.Prove(bmc.Info{Serial: n.Serial}, bmc.Identity{Serial: id.Serial}),
		bmc.Prove(bmc.Info{BoardSerial: n.BoardSerial}, bmc.Identity{BoardSerial: id.BoardSerial}),
	), bmc.ErrForeign)
}

func file(c *config.Config) string { return filepath.Join(c.StateDir, "server.json") }

// Note records this server, unless one is recorded or its firmware names none.
func Note(c *config.Config) error {
	if _, err := os.Stat(file(c)); err == nil || ownbmc.Server(c.Root) == (lease.Server{}) {
		return nil
	}
	return Accept(c)
}

// Accept records this server in the place of any other.
func Accept(c *config.Config) error {
	return durable.WriteJSON(file(c), version, note(ownbmc.Identity(c.Root)))
}

// ByHand is the way out where no gate can approve a server.
func ByHand(c *config.Config) string { return "remove only " + file(c) + " and start the agent again" }

// Check returns a [config.Error] unless the state folder may be this server's.
func Check(c *config.Config) error {
	wayOut := "remove only this file and start the agent again"
	n, err := durable.ReadJSON[note](file(c), version, version)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		err = fmt.Errorf("it cannot be read: %w. Unless this disk is a copy, %s", err, wayOut)
	case n.conflicts(ownbmc.Identity(c.Root)):
		if !c.Etcd.Plain() {
			wayOut = "run 'hostlease-coordinator host approve " + c.Name + "'"
		}
		err = fmt.Errorf("the state of host %s %w. If this disk is a copy, remove %s and enrol this server under a name of its own. "+
			"If it is the original, as after a change of mainboard, %s", c.Name, ErrOtherServer, c.StateDir, wayOut)
	default:
		return nil
	}
	return &config.Error{File: file(c), Err: err}
}
