// Package medium builds the boot medium that installs a server: a UEFI ISO of
// this host's kernel, drivers and signed boot loader, with the agent as init.
//
// A medium holds its ticket in the clear. The caller must keep it from others.
package medium

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/hostlease/hostlease/agent/internal/rootfs"
	"github.com/hostlease/hostlease/agent/internal/system"
	"github.com/hostlease/hostlease/lease"
)

// Build writes a medium that a BMC boots once, from the system under root. It replaces
// the file out, with mode 0600, only when the parts are ready. No other file with a
// name ever holds the ticket, so a killed build leaves it nowhere else.
func Build(ctx context.Context, root string, t lease.Ticket, out string) error {
	return build(ctx, root, recipe{ticket: t, bounds: forBMC}, out)
}

// BuildManual is Build for a medium that a person inserts. Nothing ejects it, so
// after a failure it powers the server off, where a reboot would start it again.
func BuildManual(ctx context.Context, root string, t lease.Ticket, out string) error {
	return build(ctx, root, recipe{ticket: t, bounds: forBMC, manual: true}, out)
}

const scratchPrefix = ".medium-"

// recipe is all that a medium is made from.
type recipe struct {
	ticket lease.Ticket
	bounds bounds
	manual bool
	tree   rootfs.FS
	parts
}

func build(ctx context.Context, root string, r recipe, out string) (err error) {
	defer debug.FreeOSMemory() // an idle agent would keep it for minutes
	if info, err := os.Lstat(out); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; name one for the boot medium", out)
	}
	if err := r.ticket.Network.Check(); err != nil {
		return fmt.Errorf("the ticket's network.%w", err)
	}
	if r.tree, err = rootfs.Open(system.At(root)); err != nil {
		return err
	}
	defer r.tree.Close()
	if r.parts, err = findParts(r.tree); err != nil {
		return err
	}
	index, files, err := r.pickDrivers(ctx)
	if err != nil {
		return err
	}
	initrd, err := os.CreateTemp(filepath.Dir(out), scratchPrefix)
	if err != nil {
		return err
	}
	defer initrd.Close()
	if err := os.Remove(initrd.Name()); err != nil {
		return err
	}
	if err := r.writeInitrd(ctx, index, files, initrd); err != nil {
		return err
	}
	initrdBytes, err := initrd.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	if err := r.checkSize(initrdBytes, files); err != nil {
		return err
	}
	return r.assemble(ctx, io.NewSectionReader(initrd, 0, initrdBytes), out)
}

// assemble makes the ISO with gaps for what holds the ticket, and fills those once it is out.
func (r recipe) assemble(ctx context.Context, initrd *io.SectionReader, out string) error {
	scratch, err := os.MkdirTemp(filepath.Dir(out), scratchPrefix)
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	iso := filepath.Join(scratch, "iso")
	missing, err := r.writeISO(initrd, filepath.Join(scratch, "files"), iso)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	if err := os.Rename(iso, out); err != nil {
		return err
	}
	if err := missing.fill(out); err != nil {
		return errors.Join(err, os.Truncate(out, 0))
	}
	return nil
}
