// Package trust knows where each family of systems keeps the CAs that are added to it.
package trust

import (
	"context"
	"errors"
	"os/exec"

	"github.com/hostlease/hostlease/agent/internal/rootfs"
	"github.com/hostlease/hostlease/agent/internal/system/proc"
)

// Store is a system's.
type Store struct {
	// Folder takes the certificates.
	Folder string
	// Defaults lists the system's own, where it has such a file.
	Defaults string
	// Only a fresh run drops the links to certificates that are gone.
	add, fresh []string
}

var stores = []Store{
	{Folder: "/etc/pki/ca-trust/source/anchors", add: []string{"update-ca-trust"}, fresh: []string{"update-ca-trust"}},
	{Folder: "/etc/pki/trust/anchors", add: []string{"update-ca-certificates"}, fresh: []string{"update-ca-certificates"}},
	{
		Folder: "/usr/local/share/ca-certificates", Defaults: "/etc/ca-certificates.conf",
		add: []string{"update-ca-certificates"}, fresh: []string{"update-ca-certificates", "--fresh"},
	},
}

// Find goes by the folder and its tool. A test root needs no tool, and without a folder gets Debian's.
func Find(tree rootfs.FS) (Store, error) {
	for _, s := range stores {
		if tree.Has(s.Folder) && tree.System.Do(s.findTool) == nil {
			return s, nil
		}
	}
	return stores[len(stores)-1], tree.System.Do(func() error {
		return errors.New("the host has no store of CAs; install the package ca-certificates, as in hooks.provision")
	})
}

func (s Store) findTool() error {
	_, err := exec.LookPath(s.add[0])
	return err
}

// Update has this machine trust what the store's files say.
func (s Store) Update(ctx context.Context, afterRemoval bool) error {
	if afterRemoval {
		return proc.Run(ctx, "", s.fresh...)
	}
	return proc.Run(ctx, "", s.add...)
}
