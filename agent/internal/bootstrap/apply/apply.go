// Package apply makes a host what a cloud-config says, and records each change
// so that cleaning can undo it.
//
// The work is done by a copy of the running executable, so that it can be
// supervised like a script. Under a test root it writes files and runs
// commands, and leaves users, ownership, services, packages and disks alone.
package apply

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"

	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/packages"
	"github.com/hostlease/hostlease/agent/internal/bootstrap/userdata"
	"github.com/hostlease/hostlease/agent/internal/cleaning/undo"
	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/rootfs"
	"github.com/hostlease/hostlease/agent/internal/system"
)

// ProcessName is argv[0] of that copy.
const ProcessName = "hostlease-cloud-config"

// Task is one cloud-config for one host. It holds no secret.
type Task struct {
	Root, StateDir string
	// Disks are those of clean.wipeDisks. With KeepData, nothing on them is made again.
	Disks    []string
	KeepData bool
	// Variables are for a template that an earlier agent stored as it came.
	Variables userdata.Variables
}

// Command returns the program and arguments that apply the data in a file.
func (t Task) Command(dataFile string) (path string, args []string, err error) {
	task, err := json.Marshal(t)
	return "/proc/self/exe", []string{ProcessName, string(task), dataFile}, err
}

// Main is that program.
func Main(encodedTask, dataFile string) error {
	var task Task
	data, err := os.ReadFile(dataFile)
	if err := cmp.Or(err, json.Unmarshal([]byte(encodedTask), &task)); err != nil {
		return err
	}
	return task.apply(context.Background(), data)
}

// work is a plan and the host that it is for.
type work struct {
	userdata.Plan
	task   Task
	tree   rootfs.FS
	record *undo.Recorder
}

// Check returns why the data would be refused, and changes nothing. With
// hookFirst it leaves out what a provision hook could still mend.
func (t Task) Check(ctx context.Context, d userdata.Document, hookFirst bool) error {
	w, err := t.open(d)
	if err != nil {
		return err
	}
	defer w.tree.Close()
	return w.check(ctx, hookFirst)
}

func (t Task) open(d userdata.Document) (*work, error) {
	plan, err := d.InPlace()
	if err != nil {
		return nil, err
	}
	tree, err := rootfs.Open(system.At(t.Root))
	return &work{Plan: plan, task: t, tree: tree}, err
}

func (w *work) check(ctx context.Context, hookFirst bool) error {
	if err := cmp.Or(w.onMachine(w.checkSudo)(ctx), w.checkDiskNames(), w.checkMounts(ctx)); err != nil || hookFirst {
		return err
	}
	_, timeErr := w.timePackage()
	_, trustErr := w.trustStore()
	return cmp.Or(w.checkFiles(ctx), timeErr, trustErr, w.tree.System.Do(w.checkTools))
}

type step func(context.Context) error

// onMachine marks a step that needs more than files.
func (w *work) onMachine(s step) step {
	return func(ctx context.Context) error { return w.tree.System.Do(func() error { return s(ctx) }) }
}

func (t Task) apply(ctx context.Context, data []byte) error {
	d, err := userdata.Read(ctx, data, t.Variables)
	if err != nil {
		return err
	}
	w, err := t.open(d)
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
	for _, note := range w.Notes {
		fmt.Fprintln(os.Stderr, "cloud-config:", note)
	}
	// The order is cloud-init's, but that a file's owner is made before the file.
	for _, do := range []step{
		w.clearSentinel,
		w.runBootCmd,
		w.onMachine(w.addGroups),
		w.onMachine(func(ctx context.Context) error { return w.setUpUsers(ctx, true) }),
		func(ctx context.Context) error { return w.writeFiles(ctx, false) },
		w.onMachine(w.setUpDisks),
		w.mountAll,
		w.trustCAs,
		w.onMachine(func(ctx context.Context) error { return w.setUpUsers(ctx, false) }),
		w.grantAccess,
		w.setTime,
		func(ctx context.Context) error { return w.install(ctx, "packages", w.Packages) },
		func(ctx context.Context) error { return w.writeFiles(ctx, true) },
		w.runScripts,
	} {
		if err := do(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (w *work) install(ctx context.Context, key string, r packages.Request) error {
	if err := w.tree.System.Do(func() error { return packages.In(w.task.StateDir).Apply(ctx, r) }); err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

// clearSentinel removes the last tenant's, and has cleaning remove this one's.
func (w *work) clearSentinel(context.Context) error {
	name, err := userdata.ClearSentinel(w.tree)
	if err != nil || !w.Success.NeedsSentinel {
		return err
	}
	if err := w.record.File(name); err != nil {
		return err
	}
	return w.record.Save()
}

func (w *work) runBootCmd(ctx context.Context) error {
	if len(w.BootCmd) == 0 {
		return nil
	}
	err := w.run(ctx, "bootcmd", w.BootCmd.Script())
	if exited(err) && w.Success.Forgives(w.Success.NeedsSentinel) { // the end will tell
		fmt.Fprintln(os.Stderr, "cloud-config:", err)
		return nil
	}
	return err
}

// runScripts goes on after one that fails, as cloud-init does.
func (w *work) runScripts(ctx context.Context) (first error) {
	for _, script := range w.Scripts {
		err := w.run(ctx, script.Name, script.Data)
		if err != nil && !exited(err) {
			return err
		} else if err != nil {
			fmt.Fprintln(os.Stderr, "cloud-config:", err)
		}
		first = cmp.Or(first, err)
	}
	sentinel := w.Success.Await(ctx, w.tree)
	if w.Success.NeedsSentinel && !sentinel {
		return fmt.Errorf("the commands ended without writing %s, so they did not succeed; their output is above", filepath.Join(w.tree.Name(), userdata.Sentinel))
	}
	if w.Success.Forgives(sentinel) {
		return nil
	}
	return first
}

func exited(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.Exited()
}

func (w *work) run(ctx context.Context, name string, script []byte) error {
	// In memory, so that its secrets reach neither a disk nor a command line.
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return fmt.Errorf("%s: make its script: %w", name, err)
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	if _, err := file.Write(script); err != nil {
		return err
	}
	// The interpreter is run by name, since a host may forbid programs in memory.
	words := append(interpreterOf(script), fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), fd))
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = w.tree.Name(), os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

var shebang = regexp.MustCompile(`\A#![ \t]*(\S*)[ \t]*(.*?)[ \t]*(\n|\z)`)

// interpreterOf reads the first line as the kernel does: a program, and one argument at most.
func interpreterOf(script []byte) []string {
	match := shebang.FindSubmatch(script)
	if len(match[2]) == 0 {
		return []string{string(match[1])}
	}
	return []string{string(match[1]), string(match[2])}
}
