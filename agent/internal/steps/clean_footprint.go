package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/supervise"
	"github.com/hostlease/hostlease/agent/internal/cleaning/cleanup"
	"github.com/hostlease/hostlease/agent/internal/journal"
)

// storedFootprint has Before until the bootstrap has ended, and Made from then on.
// It stays until a cleaning succeeds, so it outlasts a lost journal.
type storedFootprint struct {
	versioned
	Run    supervise.Name     `json:"run"`
	Before *cleanup.Footprint `json:"before,omitempty"`
	Made   cleanup.Made       `json:"made,omitzero"`
}

func footprintFile(stateDir string) string { return filepath.Join(stateDir, "footprint.json") }

func readFootprint(stateDir string) (storedFootprint, error) {
	stored, err := readNotes[storedFootprint](footprintFile(stateDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return storedFootprint{}, fmt.Errorf("read %s: %w; stop the bootstrap's services by hand, and remove it", footprintFile(stateDir), err)
	}
	return stored, nil
}

func (s *Steps) beforeBootstrap(ctx context.Context, job journal.Job) error {
	before, err := s.host.Footprint(ctx)
	if err == nil {
		err = cmp.Or(s.clearSentinel(), s.runs.Reserve(runName(job)))
	}
	if err != nil {
		return err
	}
	return writeNotes(footprintFile(s.config.StateDir), storedFootprint{versioned: versioned{notesVersion}, Run: runName(job), Before: &before})
}

// checkNotLost keeps a bootstrap whose run was removed from running again.
func (s *Steps) checkNotLost(job journal.Job) error {
	if stored, _ := readFootprint(s.config.StateDir); stored.Run == runName(job) && !s.runs.Has(stored.Run) { // the release reports that
		return fmt.Errorf("the bootstrap was started, but its result is lost, since %s was removed", s.runs)
	}
	return nil
}

// afterBootstrap notes what the bootstrap has made, unless that is known. One
// that still runs is ended first. lastSeen stands in for an end that is lost.
func (s *Steps) afterBootstrap(ctx context.Context, lastSeen time.Time) error {
	stored, err := readFootprint(s.config.StateDir)
	if stored.Before == nil {
		return err
	}
	defer holdHeap()()
	note := func(ended time.Time, before *cleanup.Footprint) error {
		baseline, _ := readBaseline(s.config.StateDir) // the cleaning reports that
		made, err := s.host.Since(baseline.Host).MadeSince(ctx, *stored.Before, ended)
		if err == nil {
			err = writeNotes(footprintFile(s.config.StateDir), storedFootprint{stored.versioned, stored.Run, before, made})
		}
		if err != nil {
			return fmt.Errorf("note what the bootstrap made: %w; check that stateDir has free space", err)
		}
		return nil
	}
	switch ended, running := s.runs.Ended(stored.Run); {
	case running:
		// Ending the run forgets it, so a crash must find a first note.
		return cmp.Or(note(time.Now(), stored.Before), s.runs.End(ctx, stored.Run), note(time.Now(), nil))
	case cmp.Or(ended, lastSeen).IsZero():
		return nil // with no end to go by, the operator's later work would count as the tenant's
	default:
		return note(cmp.Or(ended, lastSeen), nil)
	}
}
