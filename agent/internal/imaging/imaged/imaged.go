// Package imaged tells whether the running system came from a Machine's image.
//
// No cleaning takes that Machine's users, keys and secrets off such a system, so
// only another image may follow. The marks go with the system, and nothing else removes them.
package imaged

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/durable"
	"github.com/hostlease/hostlease/agent/internal/imaging/firstboot"
)

// mark is an empty file. Unlike the first boot's marker, it outlasts the loss of stateDir.
const mark = "/etc/hostlease-imaged"

// Marked reports whether the system came from an image. In doubt it did.
func Marked(c *config.Config) bool { return firstboot.Installed(c) || hasMark(c) }

func hasMark(c *config.Config) bool {
	_, err := os.Lstat(filepath.Join(c.Root, mark))
	return !errors.Is(err, fs.ErrNotExist)
}

// Mark notes outside stateDir that the system came from an image.
func Mark(c *config.Config) error {
	if hasMark(c) {
		return nil
	}
	path := filepath.Join(c.Root, mark)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return durable.WriteFile(path, nil, 0o644)
}
