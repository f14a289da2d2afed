// Package medium builds the boot medium that installs a server: a UEFI ISO of
// this host's kernel, drivers and signed boot loader, with the agent as init.
//
// A medium holds its ticket in the clear. The caller must keep it from others.
package medium

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/hostlease/hostlease/agent/internal/rootfs"
	"github.com/hostlease/hostlease/agent/internal/system"
	"github.com/hostlease/hostlease/lease"
)

// Build writes a medium that a BMC boots once, from the system under root. It
// replaces the file out, with mode 0600, only when the medium is whole.
func Build(ctx context.Context, root string, t lease.Ticket, out string) error {
	return build(ctx, root, recipe{ticket: t}, out)
}

// BuildManual is Build for a medium that a person inserts. Nothing ejects it, so
// after a failure it powers the server off, where a reboot would start it again.
func BuildManual(ctx context.Context, root string, t lease.Ticket, out string) error {
	return build(ctx, root, recipe{ticket: t, manual: true}, out)
}

// recipe is all that a medium is made from.
type recipe struct {
	ticket lease.Ticket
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
	scratch, err := os.MkdirTemp(filepath.Dir(out), ".medium-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	iso := filepath.Join(scratch, "iso")
	if err := r.writeISO(ctx, filepath.Join(scratch, "files"), iso); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return os.Rename(iso, out)
}
