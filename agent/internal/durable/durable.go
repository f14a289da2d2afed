// Package durable makes changes to files that outlast a power cut.
package durable

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// WriteFile replaces a file in one step, and syncs it and its folder.
func WriteFile(path string, data []byte, mode fs.FileMode) error {
	folder := filepath.Dir(path)
	if err := renameio.WriteFile(path, data, mode, renameio.WithTempDir(folder)); err != nil {
		return err
	}
	return Sync(folder)
}

// Sync flushes files, or the entries of folders.
func Sync(paths ...string) error {
	for _, path := range paths {
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(f.Sync(), f.Close()); err != nil {
			return err
		}
	}
	return nil
}
