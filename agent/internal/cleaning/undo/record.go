package undo

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/accounts"
	"github.com/hostlease/hostlease/agent/internal/durable"
	"github.com/hostlease/hostlease/agent/internal/rootfs"
	"github.com/hostlease/hostlease/systemd"
)

// Recorder adds to a log. Note any number of changes, call Save, and only then
// make them. Revert goes through the notes backwards.
type Recorder struct {
	log     Log
	tree    rootfs.FS
	changes []change
	saved   int
	noted   map[rootfs.Name]bool
	// mounts is read once for each Save, since commands run in between.
	mounts mountTable
	// appends has the one change for each file that was added to since the last Save.
	appends map[rootfs.Name]pendingAppend
}

// Record opens the log for the host's tree.
func (l Log) Record(tree rootfs.FS) (*Recorder, error) {
	changes, err := l.load()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(l.folder, 0o700); err != nil {
		return nil, err
	}
	r := &Recorder{log: l, tree: tree, changes: changes, saved: len(changes), noted: map[rootfs.Name]bool{}, appends: map[rootfs.Name]pendingAppend{}}
	for _, c := range changes {
		r.noted[c.File] = !c.isAppend()
	}
	return r, durable.Sync(filepath.Dir(l.folder))
}

// Save returns once all notes would outlast a power cut.
func (r *Recorder) Save() error {
	for name, p := range r.appends {
		if err := durable.Sync(r.log.backup(p.index)); err != nil {
			return fmt.Errorf("back up %s: %w", name.Path(), err)
		}
	}
	clear(r.appends)
	if r.mounts = nil; r.saved == len(r.changes) {
		return nil
	}
	if err := r.log.save(r.changes); err != nil {
		return fmt.Errorf("record the changes: %w; give stateDir free space", err)
	}
	r.saved = len(r.changes)
	return nil
}

// File notes a file that is to be written, and the folders that it lacks.
func (r *Recorder) File(name rootfs.Name) error { return r.note(name, newFile) }

// Home notes a user's home, unless it exists, and the folders that it lacks.
func (r *Recorder) Home(name rootfs.Name) error { return r.note(name, newHome) }

// Folder notes one that is to be made, unless it exists, and those that it lacks.
func (r *Recorder) Folder(name rootfs.Name) error { return r.note(name, newFolder) }

// Mount notes a mount point that is not in use yet.
func (r *Recorder) Mount(point rootfs.Name) { r.add(change{Kind: newMount, Name: point.Path()}) }

// Trust notes that the store of CAs is to change. Note it before its files.
func (r *Recorder) Trust() { r.add(change{Kind: oldTrust, Name: "the store of CAs"}) }

// NewMember notes a user who is not in a group yet.
func (r *Recorder) NewMember(group, user string) {
	r.add(change{Kind: newMember, Name: group, Member: user})
}

// Password notes that of a user whom the host has.
func (r *Recorder) Password(user string, old accounts.Shadow, onlyLocked bool) {
	r.add(change{Kind: oldPassword, Name: user, Shadow: old, OnlyLocked: onlyLocked})
}

// NewUser notes a user that does not exist yet.
func (r *Recorder) NewUser(name string) { r.add(change{Kind: newUser, Name: name}) }

// NewGroup notes a group that does not exist yet.
func (r *Recorder) NewGroup(name string) { r.add(change{Kind: newGroup, Name: name}) }

// OldGroup notes a group that must outlast the new user of the same name.
func (r *Recorder) OldGroup(name string, id int) { r.add(change{Kind: oldGroup, Name: name, GID: id}) }

// Unit notes a service's state. Note it before the files that it reads.
func (r *Recorder) Unit(name string, state systemd.UnitState) {
	r.add(change{Kind: oldUnit, Name: name, Unit: state})
}

// NewUnit notes a unit that a new file will define. Note it after that file.
func (r *Recorder) NewUnit(name string, file rootfs.Name) {
	r.add(change{Kind: newUnit, Name: name, UnitFile: file})
}

func (r *Recorder) add(c change) { r.changes = append(r.changes, c) }

func (r *Recorder) note(name rootfs.Name, ifNew kind) error {
	if r.noted[name] {
		return nil // only the first state counts
	}
	c := change{Kind: ifNew, File: name}
	info, err := r.tree.Lstat(string(name))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = r.note(name.Parent(), newFolder)
	case err != nil:
	case ifNew != newFile:
		return nil
	case !info.Mode().IsRegular():
		err = fmt.Errorf("%s is not a regular file", name.Path())
	default:
		c.Kind = oldFile
		c.describe(info)
		err = r.backUp(name)
	}
	if err != nil {
		return err
	}
	return r.addFile(c)
}

func (r *Recorder) addFile(c change) (err error) {
	if r.mounts == nil {
		if r.mounts, err = readMounts(r.tree); err != nil {
			return err
		}
	}
	c.Mount, r.noted[c.File] = r.mounts.holder(c.File), !c.isAppend()
	r.add(c)
	return nil
}

// backUp leaves the sync of the backup's folder to Save.
func (r *Recorder) backUp(name rootfs.Name) error {
	from, err := r.tree.Open(string(name))
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(r.log.backup(len(r.changes)), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	if err := errors.Join(err, to.Sync(), to.Close()); err != nil {
		return fmt.Errorf("back up %s: %w", name.Path(), err)
	}
	return nil
}
