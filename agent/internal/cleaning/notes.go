package cleaning

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"reflect"
	"runtime/debug"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/supervise"
	"github.com/hostlease/hostlease/agent/internal/cleaning/cleanup"
	"github.com/hostlease/hostlease/agent/internal/durable"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/lease"
)

// notes are the files in which cleaning keeps what it knows.
type notes struct {
	baseline note[storedBaseline]
	snapshot note[storedSnapshot]
	// node stays until a cleaning succeeds.
	node    note[cleanup.NodeInfo]
	history note[storedHistory]
	erasure note[lease.Erasure]
}

func notesIn(stateDir string) notes {
	return notes{
		note[storedBaseline]{filepath.Join(stateDir, "baseline.json"), "what the host has", "remove it to clean without knowing what the host had before"},
		note[storedSnapshot]{filepath.Join(stateDir, "footprint.json"), "what the bootstrap makes", "stop the bootstrap's services by hand, and remove it"},
		note[cleanup.NodeInfo]{filepath.Join(stateDir, "clues.json"), "what the tenant's files name", "check by hand for etcd's data and virtual IPs, and remove it"},
		note[storedHistory]{filepath.Join(stateDir, "carryover.json"), "what cleaning leaves", "check by hand for earlier tenants' images and files, and remove it"},
		note[lease.Erasure]{filepath.Join(stateDir, "erasure.json"), "how the disks are erased", "remove it"},
	}
}

// storedBaseline stays until the next binding replaces it, since a cleaning
// that was done but not journalled runs again.
type storedBaseline struct {
	Binding lease.BindingID  `json:"binding"`
	Phase   journal.Phase    `json:"phase"`
	Host    cleanup.Baseline `json:"host"`
}

// storedSnapshot has Before until the bootstrap has ended, and Made from then on.
// It stays until a cleaning succeeds, so it outlasts a lost journal.
type storedSnapshot struct {
	Run    supervise.Name    `json:"run"`
	Before *cleanup.Snapshot `json:"before,omitempty"`
	Made   cleanup.Made      `json:"made,omitzero"`
}

// storedHistory is what one cleaning tells later ones, and the next provisioning.
type storedHistory struct {
	Leftovers []cleanup.Leftover `json:"leftovers,omitempty"`
	Images    cleanup.KeptImages `json:"images,omitempty"`
	// Units are to run again before the next bootstrap.
	Units []string `json:"units,omitempty"`
}

// note is one of them. The remedy is for a file that cannot be read.
type note[T any] struct{ path, subject, remedy string }

const notesVersion = 1

// read takes a missing file for an empty one.
func (n note[T]) read() (T, error) {
	value, err := durable.ReadJSON[T](n.path, 0, notesVersion)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return value, fmt.Errorf("read %s: %w; %s", n.path, err, n.remedy)
	}
	return value, nil
}

func (n note[T]) write(value T) error {
	if err := durable.WriteJSON(n.path, notesVersion, value); err != nil {
		return fmt.Errorf("note %s: %w; give stateDir free space", n.subject, err)
	}
	return nil
}

// update writes nothing if the edit changes nothing.
func (n note[T]) update(edit func(*T)) error {
	old, err := n.read()
	if err != nil {
		return err
	}
	next := old
	if edit(&next); reflect.DeepEqual(old, next) {
		return nil
	}
	return n.write(next)
}

// memoryLimit is where the collector steps in while a baseline is at hand. One
// of many files leaves its size in garbage several times over.
const memoryLimit = 48 << 20

// limitMemory sets that soft limit until restore is called.
func limitMemory() (restore func()) {
	old := debug.SetMemoryLimit(-1)
	if old <= memoryLimit {
		return func() {}
	}
	debug.SetMemoryLimit(memoryLimit)
	return func() { debug.SetMemoryLimit(old) }
}
