// Package trust knows where each family of systems keeps the CAs that are added to it.
package trust

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"

	"github.com/hostlease/hostlease/agent/internal/rootfs"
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

// Find gives a test root that has none Debian's.
func Find(tree rootfs.FS) (Store, error) {
	for i, s := range stores {
		_, err := exec.LookPath(s.add[0])
		if tree.Real() && err == nil && tree.Has(s.Folder) || !tree.Real() && (tree.Has(s.Folder) || i == len(stores)-1) {
			return s, nil
		}
	}
	return Store{}, errors.New("the host has no store of CAs; install the package ca-certificates, as in hooks.provision")
}

// Update has this machine trust what the store's files say.
func (s Store) Update(ctx context.Context, afterRemoval bool) error {
	words := s.add
	if afterRemoval {
		words = s.fresh
	}
	if output, err := exec.CommandContext(ctx, words[0], words[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", words[0], err, bytes.TrimSpace(output))
	}
	return nil
}
