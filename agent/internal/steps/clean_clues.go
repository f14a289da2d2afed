package steps

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"reflect"

	"github.com/hostlease/hostlease/agent/internal/cleaning/cleanup"
)

type storedClues struct {
	versioned
	cleanup.Clues
}

// cluesFile stays until a cleaning succeeds.
func cluesFile(stateDir string) string { return filepath.Join(stateDir, "clues.json") }

func readClues(stateDir string) (cleanup.Clues, error) {
	stored, err := readNotes[storedClues](cluesFile(stateDir))
	clues := stored.Clues
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return clues, fmt.Errorf("read %s: %w; check by hand for etcd's data and virtual IPs, and remove it", cluesFile(stateDir), err)
	}
	return clues, nil
}

// noteClues returns the host that follows them, once they outlast their files.
func (s *Steps) noteClues(ctx context.Context, h cleanup.Host) (cleanup.Host, error) {
	old, err := readClues(s.config.StateDir)
	h, clues := h.WithClues(h.WithHostPaths(ctx, old, cleanup.SeenContainers{}))
	if err != nil {
		return h, err
	}
	return h, s.saveClues(old, clues)
}

func (s *Steps) saveClues(old, clues cleanup.Clues) error {
	if reflect.DeepEqual(old, clues) {
		return nil
	}
	if err := writeNotes(cluesFile(s.config.StateDir), storedClues{versioned{notesVersion}, clues}); err != nil {
		return fmt.Errorf("note what the tenant's files name: %w; give stateDir free space", err)
	}
	return nil
}
