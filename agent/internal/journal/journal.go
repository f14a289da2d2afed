// Package journal keeps a host's binding and finished work across reboots.
//
// Save returns only once the file and its folder are synced. Call it before
// acting on an order, or a crash leaves work that nobody recorded. A damaged
// journal is an error, never an empty one: empty looks clean.
package journal

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/hostlease/hostlease/agent/internal/durable"
	"github.com/hostlease/hostlease/lease"
)

// version goes up when an older agent would misread the state.
const version = 3

// ErrAbsent means that there is no journal, as before an agent's first start.
var ErrAbsent = errors.New("there is no journal yet")

// File is the path of a journal.
type File string

// In returns the journal of a state folder.
func In(stateDir string) File { return File(filepath.Join(stateDir, "journal.json")) }

type envelope struct {
	Version int             `json:"version"`
	SHA256  string          `json:"sha256"`
	State   json.RawMessage `json:"state"`
}

func checksum(state []byte) string { return fmt.Sprintf("%x", sha256.Sum256(state)) }

// Load changes nothing. Any error but ErrAbsent means a damaged journal.
func (f File) Load() (State, error) {
	// Lstat, because a link to a disk that failed to mount is not a first start.
	if _, err := os.Lstat(string(f)); errors.Is(err, fs.ErrNotExist) {
		return State{}, ErrAbsent
	}
	s, err := f.read()
	if err != nil {
		return State{}, fmt.Errorf("journal %s cannot be used: %w", f, err)
	}
	return s, nil
}

func (f File) read() (State, error) {
	data, err := os.ReadFile(string(f))
	if err != nil {
		return State{}, err
	}
	return decode(data)
}

func decode(data []byte) (State, error) {
	var e envelope
	switch err := json.Unmarshal(data, &e); {
	case len(data) == 0:
		return State{}, errors.New("it is empty")
	case e.Version > version:
		return State{}, fmt.Errorf("it has version %d, newer than this agent's %d, so run the agent that wrote it", e.Version, version)
	case err != nil:
		return State{}, fmt.Errorf("it is cut short or garbled: %w", err)
	case e.Version < 1:
		return State{}, errors.New("it has no version")
	case e.SHA256 != checksum(e.State):
		return State{}, errors.New("its checksum does not match")
	}
	var s State
	if err := json.Unmarshal(e.State, &s); err != nil {
		return State{}, err
	}
	if predatesTenants(e.State) && (s.Job.Binding != "" || s.Deprovisioned != "" || len(s.Finished) > 0) {
		s.LastTenant = &lease.Tenant{} // only the Host's own namespace had Machines then
	}
	return s, s.validate()
}

// predatesTenants tells versions 1 and 2 by the state, since the checksum does not cover the version.
func predatesTenants(state []byte) bool {
	var keys map[string]json.RawMessage
	return json.Unmarshal(state, &keys) == nil && keys["lastTenant"] == nil
}

// Encode returns the content of a journal.
func Encode(s State) ([]byte, error) {
	state, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(envelope{Version: version, SHA256: checksum(state), State: state})
	return append(data, '\n'), err
}

// Save replaces the journal in one step. On a full disk it draws on the reserve.
func (f File) Save(s State) error {
	data, err := Encode(s)
	if err != nil {
		return err
	}
	if err = durable.WriteFile(string(f), data, 0o600); diskFull(err) {
		err = f.saveInReserve(data, err)
	}
	if err != nil {
		return err
	}
	crashPoint()
	return nil
}

// KeepAside gives a damaged journal a second name, which outlasts the next
// Save. Renaming it would let a crash leave no journal, and that looks clean.
func (f File) KeepAside(now time.Time) error {
	aside := string(f) + ".damaged-" + now.UTC().Format("20060102T150405.000Z")
	switch info, err := os.Lstat(string(f)); {
	case errors.Is(err, fs.ErrNotExist):
		return nil // the operator has moved it
	case err == nil && info.IsDir():
		return os.Rename(string(f), aside) // a folder takes no link, and no Save replaces it
	}
	return os.Link(string(f), aside)
}
