package cleaning

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/hostlease/hostlease/agent/internal/cleaning/cleanup"
)

// maxLeftovers keeps many tenants from filling the notes.
const maxLeftovers = 1000

// restoreUnits does not fail the Machine: its bootstrap may mend or not need what fails to start.
func (c *Cleaner) restoreUnits(ctx context.Context) {
	var restored error
	err := c.history.update(func(past *storedHistory) { restored, past.Units = c.host.RestoreUnits(ctx, past.Units), nil })
	if err := errors.Join(err, restored); err != nil {
		slog.Warn("A service that the last cleaning stopped is not running again", "error", err)
	}
}

// noteLeftovers puts those that were found before the earlier ones that stay.
func (c *Cleaner) noteLeftovers(found []cleanup.Leftover) error {
	return c.history.update(func(past *storedHistory) {
		for _, l := range c.host.Remaining(past.Leftovers) {
			if l.Lasts() && !slices.Contains(found, l) {
				found = append(found, l)
			}
		}
		past.Leftovers = found[:min(len(found), maxLeftovers)]
	})
}

// Leftovers says what cleaning could not undo, and is still there.
func (c *Cleaner) Leftovers() (lines []string) {
	stored, _ := c.history.read() // the next cleaning reports that
	for _, l := range c.host.Remaining(stored.Leftovers) {
		lines = append(lines, l.Text)
	}
	return lines
}
