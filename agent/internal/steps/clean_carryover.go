package steps

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/hostlease/hostlease/agent/internal/cleaning/cleanup"
)

// maxLeftovers keeps many tenants from filling the notes.
const maxLeftovers = 1000

// storedCarryover is what one cleaning tells later ones, and the next provisioning.
type storedCarryover struct {
	versioned
	Leftovers []cleanup.Leftover `json:"leftovers,omitempty"`
	Images    cleanup.KeptImages `json:"images,omitempty"`
	// Units are to run again before the next bootstrap.
	Units []string `json:"units,omitempty"`
}

func carryoverFile(stateDir string) string { return filepath.Join(stateDir, "carryover.json") }

func readCarryover(stateDir string) (storedCarryover, error) {
	stored, err := readNotes[storedCarryover](carryoverFile(stateDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return stored, fmt.Errorf("read %s: %w; check by hand for earlier tenants' images and files, and remove it", carryoverFile(stateDir), err)
	}
	stored.Version = notesVersion
	return stored, nil
}

// carry changes the notes. It writes nothing if they stay the same.
func (s *Steps) carry(edit func(*storedCarryover)) error {
	old, err := readCarryover(s.config.StateDir)
	if err != nil {
		return err
	}
	next := old
	if edit(&next); reflect.DeepEqual(old, next) {
		return nil
	}
	if err := writeNotes(carryoverFile(s.config.StateDir), next); err != nil {
		return fmt.Errorf("note what cleaning leaves: %w; give stateDir free space", err)
	}
	return nil
}

// restoreUnits does not fail the Machine: its bootstrap may mend or not need what fails to start.
func (s *Steps) restoreUnits(ctx context.Context) {
	var restored error
	err := s.carry(func(c *storedCarryover) { restored, c.Units = s.host.RestoreUnits(ctx, c.Units), nil })
	if err := errors.Join(err, restored); err != nil {
		slog.Warn("A service that the last cleaning stopped is not running again", "error", err)
	}
}

// noteLeftovers puts those that were found before the earlier ones that stay.
func (s *Steps) noteLeftovers(found []cleanup.Leftover) error {
	return s.carry(func(c *storedCarryover) {
		for _, l := range s.host.Remaining(c.Leftovers) {
			if l.Lasts() && !slices.Contains(found, l) {
				found = append(found, l)
			}
		}
		c.Leftovers = found[:min(len(found), maxLeftovers)]
	})
}

// Leftovers says what cleaning could not undo, and is still there.
func (s *Steps) Leftovers() (lines []string) {
	stored, _ := readCarryover(s.config.StateDir) // the next cleaning reports that
	for _, l := range s.host.Remaining(stored.Leftovers) {
		lines = append(lines, l.Text)
	}
	return lines
}
