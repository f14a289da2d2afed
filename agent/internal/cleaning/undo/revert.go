package undo

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hostlease/hostlease/agent/internal/rootfs"
	"github.com/hostlease/hostlease/agent/internal/system"
)

// changeLimit keeps a hung tool or service from holding up the cleaning.
const changeLimit = 2 * time.Minute

// Revert takes back every recorded change and then drops the record. It does
// all that it can before it returns the first error, and then keeps the record.
func (l Log) Revert(ctx context.Context) error {
	r, err := l.open()
	if err != nil {
		return err
	}
	defer r.tree.Close()
	return r.run(ctx)
}

// Pending says what Revert would do, one line for each change, such as
// "remove /etc/motd". It changes nothing.
func (l Log) Pending() ([]string, error) {
	r, err := l.open()
	if err != nil {
		return nil, err
	}
	defer r.tree.Close()
	var lines []string
	for _, c := range slices.Backward(r.changes) {
		if !r.spares(c) && c.Kind != oldGroup {
			lines = append(lines, c.String())
		}
	}
	return lines, nil
}

// reversal is one pass over a log.
type reversal struct {
	Log
	tree    rootfs.FS
	changes []change
	mounts  mountTable
	// kept has each of keepPaths as it was typed, and where it leads.
	kept []string
	// replaced has the files of which a change holds a whole backup.
	replaced map[rootfs.Name]bool
	// ownMounts has the mount points that the bootstrap made.
	ownMounts map[string]bool
}

func (l Log) open() (*reversal, error) {
	r := &reversal{Log: l, kept: slices.Clone(l.keep), replaced: map[rootfs.Name]bool{}, ownMounts: map[string]bool{}}
	var err error
	if r.changes, err = l.load(); err != nil {
		return nil, err
	}
	for _, c := range r.changes {
		switch c.Kind {
		case oldFile:
			r.replaced[c.File] = true
		case newMount:
			r.ownMounts[c.Name] = true
		}
	}
	if r.tree, err = rootfs.Open(system.At(l.root)); err != nil {
		return nil, err
	}
	if r.mounts, err = readMounts(r.tree); err != nil {
		r.tree.Close()
		return nil, err
	}
	for _, path := range l.keep {
		if name, err := r.tree.Resolve(path); err == nil { // one that leads nowhere holds nothing
			r.kept = append(r.kept, name.Path())
		}
	}
	return r, nil
}

func (r *reversal) run(ctx context.Context) (first error) {
	for i, c := range slices.Backward(r.changes) {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		// What failed may lie on that mount, and a later try could not reach it.
		if r.spares(c) || c.Kind == newMount && first != nil {
			continue
		}
		if err := r.revert(ctx, c, r.backup(i)); err != nil {
			first = cmp.Or(first, fmt.Errorf("undo the bootstrap: %s: %w", c, err))
		}
	}
	if first != nil {
		return first
	}
	// Or the next tenant's services would start with this one's settings.
	forSystemd := func(c change) bool { return strings.Contains(string(c.File), "/systemd/system/") || c.Kind == newMount }
	if slices.ContainsFunc(r.changes, forSystemd) {
		ctx, cancel := context.WithTimeout(ctx, changeLimit)
		defer cancel()
		if err := r.tree.System.Systemd().Reload(ctx); err != nil {
			return err
		}
	}
	return r.drop()
}

// spares also covers a log that was written for a real host and is read under
// a test root.
func (r *reversal) spares(c change) bool {
	if c.File != "" {
		// A line for a disk that has been wiped could stop the next boot.
		return r.keeps(c.File) && (c.File != "etc/fstab" || !c.isAppend() || len(r.ownMounts) == 0)
	}
	return system.Pick(r.tree.System, c.Kind == newUnit && r.keeps(c.UnitFile), true)
}

func (r *reversal) revert(ctx context.Context, c change, backup string) error {
	if c.File != "" {
		return r.revertFile(ctx, c, backup)
	}
	ctx, cancel := context.WithTimeout(ctx, changeLimit)
	defer cancel()
	return r.revertNamed(ctx, c)
}
