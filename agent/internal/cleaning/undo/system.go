package undo

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/accounts"
	"github.com/hostlease/hostlease/agent/internal/bootstrap/trust"
	"github.com/hostlease/hostlease/agent/internal/cleaning/cleanup"
)

// revertNamed takes back a change that is not to a file.
func (r *reversal) revertNamed(ctx context.Context, c change) error {
	switch c.Kind {
	case oldUnit, newUnit:
		return r.tree.System.Systemd().Reset(ctx, c.Name, c.Unit)
	case newMount:
		return r.unmount(ctx, c.Name)
	case oldPassword:
		// A lock goes only while it is on the same password, which the operator may have changed.
		now, err := accounts.ReadShadow(r.tree, c.Name)
		if now == nil || *now == c.Shadow || c.OnlyLocked && now.Hash != c.Shadow.Locked().Hash {
			return err
		}
		return accounts.RestoreShadow(ctx, c.Name, c.Shadow)
	case oldTrust:
		store, err := trust.Find(r.tree)
		if err != nil {
			return nil // its package is gone, and with that what it trusted
		}
		return store.Update(ctx, true)
	}
	return r.revertAccount(ctx, c)
}

func (r *reversal) revertAccount(ctx context.Context, c change) error {
	database := accounts.Group
	if c.Kind == newUser {
		database = accounts.User
	}
	switch entry, err := accounts.Find(ctx, r.tree, database, c.Name); {
	case err != nil:
		return err
	case c.Kind == oldGroup && entry == nil:
		return accounts.AddGroup(ctx, c.Name, &c.GID)
	case entry == nil:
	case c.Kind == newGroup:
		return accounts.RemoveGroup(ctx, c.Name)
	case c.Kind == newUser:
		return accounts.RemoveUser(ctx, c.Name, entry.ID)
	case c.Kind == newMember && slices.Contains(entry.Members, c.Member):
		return accounts.RemoveMember(ctx, c.Name, c.Member)
	}
	return nil
}

// unmount uncovers the files that were written before the mount.
func (r *reversal) unmount(ctx context.Context, point string) (err error) {
	if !r.mounts[point] {
		return nil
	}
	if err = cleanup.Unmount(ctx, point); errors.Is(err, unix.EBUSY) {
		err = cleanup.WithoutRuntimeOn(ctx, point, func() error { return cleanup.Unmount(ctx, point) })
	}
	if err != nil {
		return err
	}
	r.mounts, err = readMounts(r.tree)
	return err
}

// MountPoints lists those that the bootstrap made.
func (l Log) MountPoints() (points []string) {
	changes, _ := l.load() // Revert reports that
	for _, c := range changes {
		if c.Kind == newMount {
			points = append(points, c.Name)
		}
	}
	return points
}
