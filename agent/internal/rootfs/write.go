package rootfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"syscall"

	"github.com/hostlease/hostlease/agent/internal/system/proc"
)

// Unchanged, as a UID or GID, leaves the file's own.
const Unchanged = -1

// Attributes are a file's mode and owner. Under a test root the owner is left alone.
type Attributes struct {
	// Mode is nil to leave the file's own.
	Mode     *fs.FileMode
	UID, GID int
}

// Create opens a file for writing, with os.O_TRUNC or os.O_APPEND as flag. The
// file has its attributes, and a new one its label, before it has any new content.
func (f FS) Create(name Name, a Attributes, flag int) (*os.File, error) {
	_, missing := f.Lstat(string(name))
	// Without O_NONBLOCK, a named pipe in the file's place would hang this.
	file, err := f.OpenFile(string(name), os.O_WRONLY|os.O_CREATE|syscall.O_NONBLOCK|flag&^os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	if err = f.checkOpened(name, file); err == nil && flag&os.O_TRUNC != 0 {
		err = file.Truncate(0)
	}
	if err == nil {
		err = f.set(file, a)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	if missing != nil {
		f.Label(name)
	}
	return file, nil
}

// checkOpened catches a user who swaps a link into a folder of their own, to
// have root write elsewhere.
func (f FS) checkOpened(name Name, file *os.File) error {
	opened, err := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", file.Fd()))
	if err == nil && opened != f.OnDisk(name) {
		return fmt.Errorf("%s has become a link to %s; remove the link", name.Path(), opened)
	}
	return err
}

// MakeFolders makes a folder and those above it, with the attributes and
// whatever the umask. It leaves those that exist as they are.
func (f FS) MakeFolders(name Name, a Attributes) error {
	if _, err := f.Lstat(string(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := f.MakeFolders(name.Parent(), a); err != nil {
		return err
	}
	if err := f.Mkdir(string(name), 0o700); err != nil {
		return err
	}
	folder, err := f.Open(string(name))
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := f.checkOpened(name, folder); err != nil {
		return err
	}
	f.Label(name)
	return f.set(folder, a)
}

// MakeParents is MakeFolders for those above a file, which anyone may then enter.
func (f FS) MakeParents(name Name) error {
	return f.MakeFolders(name.Parent(), Attributes{Mode: new(fs.FileMode(0o755)), UID: Unchanged, GID: Unchanged})
}

// set changes only what differs, since /proc and vfat refuse even a change to the same.
func (f FS) set(file *os.File, a Attributes) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	stat := info.Sys().(*syscall.Stat_t)
	differs := func(want int, got uint32) bool { return want != Unchanged && want != int(got) }
	chown := differs(a.UID, stat.Uid) || differs(a.GID, stat.Gid)
	if chown {
		if err := f.System.Do(func() error { return file.Chown(a.UID, a.GID) }); err != nil {
			return err
		}
	}
	if a.Mode != nil && (chown || *a.Mode != info.Mode()&^fs.ModeType) { // chown clears the setuid bit
		return file.Chmod(*a.Mode)
	}
	return nil
}

// SELinuxMode exists where SELinux is on, whether it enforces or not.
const SELinuxMode = "/sys/fs/selinux/enforce"

// Label gives a file the SELinux label that the policy has for its path. A new
// one has its folder's, with which sshd reads no key and systemd runs no program.
// As in cloud-init a failure is only logged, since not every file system has labels.
func (f FS) Label(name Name) {
	if _, err := os.Stat(SELinuxMode); err != nil {
		return
	}
	err := f.System.Do(func() error { return proc.Run(context.Background(), "", "restorecon", name.Path()) })
	if err != nil && !errors.Is(err, exec.ErrNotFound) {
		slog.Warn("A file may have the wrong SELinux label", "path", name.Path(), "error", err)
	}
}
