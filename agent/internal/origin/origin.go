// Package origin ties a state folder to the server that it was made on.
//
// A copied disk has the name, the credentials and the journal of its original,
// so no coordinator can tell the two apart. Their firmware can.
package origin

import (
	"encoding/json"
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

type note struct {
	Version     int    `json:"version"`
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
	id := ownbmc.Identity(c.Root)
	ours := note{version, id.UUID, id.Serial, id.BoardSerial}
	if _, err := os.Stat(file(c)); err == nil || ownbmc.Server(c.Root) == (lease.Server{}) {
		return nil
	}
	data, err := json.Marshal(ours)
	if err != nil {
		return err
	}
	return durable.WriteFile(file(c), append(data, '\n'), 0o600)
}

// Check returns a [config.Error] unless the state folder may be this server's.
func Check(c *config.Config) error {
	const wayOut = "remove only this file and start the agent again"
	n, err := durable.ReadJSON[note](file(c), version, version)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		err = fmt.Errorf("it cannot be read: %w. Unless this disk is a copy, %s", err, wayOut)
	case n.conflicts(ownbmc.Identity(c.Root)):
		err = fmt.Errorf("the state of host %s was made on another server. If this disk is a copy, remove %s and enrol this server under a name of its own. "+
			"If it is the original, as after a change of mainboard, %s", c.Name, c.StateDir, wayOut)
	default:
		return nil
	}
	return &config.Error{File: file(c), Err: err}
}
