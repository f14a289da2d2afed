package steps

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hostlease/hostlease/agent/internal/durable"
	"github.com/hostlease/hostlease/agent/internal/host"
)

type storedClues struct {
	versioned
	host.Clues
}

// cluesFile stays from a cleaning's first try until one succeeds.
func cluesFile(stateDir string) string { return filepath.Join(stateDir, "clues.json") }

func readClues(stateDir string) (host.Clues, error) {
	stored, err := readNotes[storedClues](cluesFile(stateDir))
	clues := stored.Clues
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return clues, fmt.Errorf("read %s: %w; check by hand for etcd's data and virtual IPs, and remove it", cluesFile(stateDir), err)
	}
	return clues, nil
}

// noteClues returns the host that follows them, once they outlast their files.
func (s *Steps) noteClues(h host.Host) (host.Host, error) {
	old, err := readClues(s.config.StateDir)
	h, clues := h.WithClues(old)
	if err != nil || clues.Len() == old.Len() {
		return h, err
	}
	data, err := json.Marshal(storedClues{versioned{notesVersion}, clues})
	if err == nil {
		err = durable.WriteFile(cluesFile(s.config.StateDir), data, 0o600)
	}
	if err != nil {
		return h, fmt.Errorf("note what the tenant's files name: %w; give stateDir free space", err)
	}
	return h, nil
}

func (s *Steps) dropClues() error {
	if err := os.Remove(cluesFile(s.config.StateDir)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
