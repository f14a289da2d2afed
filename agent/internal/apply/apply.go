package apply

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/cloudconfig"
	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/rootfs"
	"github.com/hostlease/hostlease/agent/internal/undo"
)

// work is a cloud-config and the host that it is for.
type work struct {
	*cloudconfig.Config
	tree   rootfs.FS
	record *undo.Recorder
}

// Check returns why the data would be refused, and changes nothing. With
// hookFirst it leaves out what a provision hook could still mend.
func (t Task) Check(ctx context.Context, data []byte, hookFirst bool) error {
	w, err := t.open(data)
	if err != nil {
		return err
	}
	defer w.tree.Close()
	return w.check(ctx, hookFirst)
}

func (t Task) open(data []byte) (*work, error) {
	c, err := cloudconfig.Parse(data, t.Variables)
	if err != nil {
		return nil, err
	}
	tree, err := rootfs.Open(t.Root)
	return &work{Config: c, tree: tree}, err
}

func (w *work) check(ctx context.Context, hookFirst bool) error {
	if err := w.checkUsers(ctx); err != nil || hookFirst {
		return err
	}
	if err := w.checkFiles(ctx); err != nil {
		return err
	}
	_, err := w.timeService()
	return err
}

func (t Task) apply(ctx context.Context, data []byte) error {
	w, err := t.open(data)
	if err != nil {
		return err
	}
	defer w.tree.Close()
	if err := w.check(ctx, false); err != nil {
		return fmt.Errorf("nothing of it was applied: %w", err)
	}
	if w.record, err = undo.For(&config.Config{Root: t.Root, StateDir: t.StateDir}).Record(w.tree); err != nil {
		return err
	}
	// Unlike in cloud-init, users come before files, so that they can own them.
	for _, step := range []func(context.Context) error{
		w.clearSentinel,
		func(ctx context.Context) error { return w.run(ctx, "bootcmd", w.BootCmd) },
		w.addUsers,
		func(ctx context.Context) error { return w.writeFiles(ctx, false) },
		w.grantAccess,
		w.setTime,
		func(ctx context.Context) error { return w.writeFiles(ctx, true) },
		func(ctx context.Context) error { return w.run(ctx, "runcmd", w.RunCmd) },
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if w.WritesSentinel() && !w.tree.Has(cloudconfig.Sentinel) {
		return fmt.Errorf("the commands ended without writing %s, so kubeadm did not succeed; its output is above",
			filepath.Join(w.tree.Name(), cloudconfig.Sentinel))
	}
	return nil
}

// clearSentinel removes the last tenant's, and has cleaning remove this one's.
func (w *work) clearSentinel(context.Context) error {
	folder, err := w.tree.Resolve(filepath.Dir(cloudconfig.Sentinel))
	if err != nil {
		return err
	}
	name := filepath.Join(string(folder), filepath.Base(cloudconfig.Sentinel))
	if err := w.tree.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("remove the last bootstrap's sentinel: %w", err)
	}
	if !w.WritesSentinel() {
		return nil
	}
	if err := w.record.File(rootfs.Name(name)); err != nil {
		return err
	}
	return w.record.Save()
}

// run joins the commands into one script without -e, as cloud-init does. Where
// there is a sentinel, that decides and the exit status does not.
func (w *work) run(ctx context.Context, key string, commands cloudconfig.Commands) error {
	if len(commands) == 0 {
		return nil
	}
	// In memory, so that its secrets reach neither a disk nor a command line.
	fd, err := unix.MemfdCreate(key, unix.MFD_CLOEXEC)
	if err != nil {
		return fmt.Errorf("%s: make its script: %w", key, err)
	}
	script := os.NewFile(uintptr(fd), key)
	defer script.Close()
	if _, err := script.WriteString(strings.Join(commands, "\n") + "\n"); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "/bin/sh", fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), fd))
	cmd.Dir, cmd.Stdout, cmd.Stderr = w.tree.Name(), os.Stdout, os.Stderr
	err = cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() && w.WritesSentinel() {
		fmt.Fprintf(os.Stderr, "cloud-config: %s: %v\n", key, err)
	} else if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}
