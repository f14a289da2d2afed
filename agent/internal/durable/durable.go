// Package durable makes changes to files that outlast a power cut, and reads the agent's own.
package durable

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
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

// WriteSecret uses no temporary file, which a crash would leave behind. The caller syncs the folder.
func WriteSecret(path string, data []byte, mode fs.FileMode) error {
	if err := os.WriteFile(path, data, mode); err != nil {
		return err
	}
	return Sync(path)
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

// ReadJSON reads an object whose "version" is from oldest to newest. A later
// format is refused, since half understood it could do harm. A mistyped field is an error that loses no other.
func ReadJSON[T any](path string, oldest, newest int) (T, error) {
	var head struct{ Version int }
	var none, value T
	data, err := os.ReadFile(path)
	switch err := cmp.Or(err, json.Unmarshal(data, &head), json.Unmarshal(data, &value)); {
	case head.Version > newest:
		return none, fmt.Errorf("it has version %d, which needs a newer agent than this one", head.Version)
	case err != nil:
		return value, err
	case head.Version < oldest:
		return none, fmt.Errorf("it has version %d, and this agent reads %d", head.Version, newest)
	}
	return value, nil
}

// WriteJSON replaces a file with a struct's fields, after a "version".
func WriteJSON[T any](path string, version int, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	head := fmt.Appendf(nil, `{"version":%d`, version)
	if string(data) != "{}" {
		head = append(head, ',')
	}
	return WriteFile(path, append(head, data[1:]...), 0o600)
}

// Remove removes a file for good, if there is one.
func Remove(path string) error {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(os.Remove(path), Sync(filepath.Dir(path)))
	}
	return nil
}

// Discard removes those of the files that exist. A power cut may bring them back.
func Discard(paths ...string) (err error) {
	for _, path := range paths {
		// A read-only disk refuses to remove even what is not there.
		if _, absent := os.Lstat(path); !errors.Is(absent, fs.ErrNotExist) {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}
