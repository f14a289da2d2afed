// Package undo records what a bootstrap changes on a host, and takes it back.
//
// Make a change only once a [Recorder] has saved it. A record says what was
// there before, so it holds whether or not the change then happened, and
// Revert can be cut short and repeated.
package undo

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/accounts"
	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/durable"
	"github.com/hostlease/hostlease/agent/internal/rootfs"
	"github.com/hostlease/hostlease/systemd"
)

// version goes up when an older agent would misread the log. One that has no
// kind of version 2 is still written as version 1.
const version = 2

// Log is the record of one host's changes.
type Log struct {
	root, folder string
	keep         []string
}

// For returns the log of the host that c describes. It touches no file.
func For(c *config.Config) Log {
	return Log{root: c.Root, folder: filepath.Join(c.StateDir, "undo"), keep: c.Clean.KeepPaths}
}

type kind string

const (
	newFile   kind = "newFile"
	newFolder kind = "newFolder" // goes only if it is empty: the rest is not ours
	newHome   kind = "newHome"   // goes with all that it holds
	oldFile   kind = "oldFile"
	newUser   kind = "newUser"
	newGroup  kind = "newGroup"
	oldGroup  kind = "oldGroup" // userdel would take it along
	newUnit   kind = "newUnit"
	oldUnit   kind = "oldUnit"

	// These came with version 2.
	newMember   kind = "newMember"
	oldPassword kind = "oldPassword"
	oldTrust    kind = "oldTrust"
	newMount    kind = "newMount"

	// These lose only what was added, since others may edit them meanwhile.
	oldAppended kind = "oldAppended"
	newAppended kind = "newAppended" // goes if nothing else is in it
)

// verbs has what Revert does to each kind.
var verbs = map[kind]string{
	newFile: "remove %s", newFolder: "remove %s if it is empty", newHome: "remove %s and all in it", oldFile: "put back %s",
	newUser: "remove user %s", newGroup: "remove group %s", oldGroup: "keep group %s",
	newUnit: "disable and stop %s", oldUnit: "put back the state of %s",
	newMember: "take a new member out of group %s", oldPassword: "put back the password of %s", oldTrust: "rebuild %s", newMount: "unmount %s",
	oldAppended: "remove what was added to %s", newAppended: "remove what was added to %s, and the file if that is all",
}

// change has either a File or a Name.
type change struct {
	Kind kind        `json:"kind"`
	File rootfs.Name `json:"file,omitempty"`
	// Mount is the mount point that held the file.
	Mount string `json:"mount,omitempty"`
	Name  string `json:"name,omitempty"`

	Mode  fs.FileMode       `json:"mode,omitempty"`
	UID   int               `json:"uid,omitempty"`
	GID   int               `json:"gid,omitempty"`
	Inode uint64            `json:"inode,omitempty"`
	Unit  systemd.UnitState `json:"unit,omitzero"`
	// UnitFile defines a new unit. If it is kept, so is the unit.
	UnitFile rootfs.Name `json:"unitFile,omitempty"`
	// Offset is where in its backup an append begins.
	Offset int `json:"offset,omitempty"`
	// NewAttributes is set if an append changes the mode or the owner.
	NewAttributes bool `json:"newAttributes,omitempty"`

	Member string          `json:"member,omitempty"`
	Shadow accounts.Shadow `json:"shadow,omitzero"`
	// OnlyLocked says that the password itself was not changed.
	OnlyLocked bool `json:"onlyLocked,omitempty"`
}

func (c change) isAppend() bool { return c.Kind == oldAppended || c.Kind == newAppended }

func (c change) existed() bool { return c.Kind == oldFile || c.Kind == oldAppended }

func (c *change) describe(info fs.FileInfo) {
	stat := info.Sys().(*syscall.Stat_t)
	c.Mode, c.UID, c.GID, c.Inode = info.Mode(), int(stat.Uid), int(stat.Gid), stat.Ino
}

func (c change) attributes() rootfs.Attributes {
	return rootfs.Attributes{Mode: &c.Mode, UID: c.UID, GID: c.GID}
}

func (c change) String() string {
	if c.File != "" {
		return fmt.Sprintf(verbs[c.Kind], c.File.Path())
	}
	return fmt.Sprintf(verbs[c.Kind], c.Name)
}

type document struct {
	Version int      `json:"version"`
	Changes []change `json:"changes"`
}

func (l Log) file() string { return filepath.Join(l.folder, "log.json") }

// backup holds the old content for the change at an index.
func (l Log) backup(index int) string { return filepath.Join(l.folder, strconv.Itoa(index)) }

func (l Log) load() ([]change, error) {
	data, err := os.ReadFile(l.file())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var d document
	if err == nil {
		err = json.Unmarshal(data, &d)
	}
	if d.Version > version {
		return nil, fmt.Errorf("%s has version %d, newer than this agent's %d; run the agent that wrote it", l.file(), d.Version, version)
	}
	if err == nil {
		err = d.validate()
	}
	if err != nil {
		return nil, fmt.Errorf("%s cannot be used: %w; undo the bootstrap's files and users by hand, and remove %s", l.file(), err, l.folder)
	}
	return d.Changes, nil
}

func (d document) validate() error {
	if d.Version < 1 {
		return errors.New("it has no version")
	}
	for i, c := range d.Changes {
		onFile := c.Kind == newFile || c.Kind == newFolder || c.Kind == newHome || c.Kind == oldFile || c.isAppend()
		if verbs[c.Kind] == "" || onFile != (c.Name == "") || onFile != (c.File != "." && fs.ValidPath(string(c.File))) {
			return fmt.Errorf("change %d makes no sense", i)
		}
	}
	return nil
}

func (l Log) save(changes []change) error {
	d := document{Version: 1, Changes: changes}
	if slices.ContainsFunc(changes, func(c change) bool {
		return slices.Contains([]kind{newMember, oldPassword, oldTrust, newMount}, c.Kind)
	}) {
		d.Version = version
	}
	data, err := json.Marshal(d)
	if err != nil {
		return err
	}
	return durable.WriteFile(l.file(), append(data, '\n'), 0o600)
}

// drop removes the log before its backups, so that no log lacks one.
func (l Log) drop() error {
	if err := durable.Remove(l.file()); err != nil {
		return err
	}
	return os.RemoveAll(l.folder)
}
