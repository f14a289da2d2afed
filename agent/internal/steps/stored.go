package steps

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hostlease/hostlease/agent/internal/durable"
	"github.com/hostlease/hostlease/lease"
)

// storedImage is apart from the journal, since its URL may hold credentials.
type storedImage struct {
	versioned
	Image lease.Image `json:"image"`
}

func (s *Steps) imageFile() string { return filepath.Join(filepath.Dir(s.script), "image.json") }

// StoreBootstrap keeps the order's secrets for the steps. Call it before the job
// is journalled: the order does not come again, and saving the journal syncs
// the folder that the two share.
func (s *Steps) StoreBootstrap(o lease.ProvisionOrder) error {
	if err := storeSecret(s.script, o.Bootstrap, 0o700); err != nil || o.Verb() != lease.Reinstall {
		return err
	}
	data, err := json.Marshal(storedImage{versioned{notesVersion}, o.Image})
	if err != nil {
		return err
	}
	return storeSecret(s.imageFile(), data, 0o600)
}

// storeSecret uses no temporary file, which a crash would leave behind.
func storeSecret(path string, data []byte, mode fs.FileMode) error {
	if err := os.WriteFile(path, data, mode); err != nil {
		return err
	}
	return durable.Sync(path)
}

// DropBootstrap removes the stored data, if there is any.
func (s *Steps) DropBootstrap() (err error) {
	for _, path := range []string{s.script, s.imageFile(), s.sumFile()} {
		// A read-only disk refuses to remove even what is not there.
		if _, absent := os.Lstat(path); !errors.Is(absent, fs.ErrNotExist) {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}
