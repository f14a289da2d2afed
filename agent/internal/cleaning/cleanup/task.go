package cleanup

import (
	"cmp"
	"context"
	"fmt"
)

// change is one thing that cleaning does to the system.
type change struct {
	what  string // such as "remove interface cni0"
	apply func(context.Context) error
}

// Task finds what is left to do of one part of cleaning, and changes nothing.
// So the dry run, the work and its check cannot disagree.
type Task func(context.Context) ([]change, error)

// Pending says what Do would do, one line for each change.
func (c Task) Pending(ctx context.Context) ([]string, error) {
	changes, err := c(ctx)
	lines := make([]string, len(changes))
	for i, change := range changes {
		lines[i] = change.what
	}
	return lines, err
}

// Do makes every change that it can, and then checks that none is left.
func (c Task) Do(ctx context.Context) error {
	changes, first := c(ctx)
	if len(changes) == 0 {
		return first
	}
	for _, change := range changes {
		if err := change.apply(ctx); err != nil {
			first = cmp.Or(first, fmt.Errorf("%s: %w", change.what, err))
		}
	}
	// An error for something that has gone meanwhile is no fault.
	left, err := c(ctx)
	if err != nil || len(left) == 0 {
		return err
	}
	return cmp.Or(first, fmt.Errorf("%s: it came back; stop what makes it, in hooks.deprovision", left[0].what))
}

// onMachine marks a task that needs more than files.
func (h Host) onMachine(find Task) Task {
	return func(ctx context.Context) (changes []change, _ error) {
		err := h.sys.Do(func() (err error) {
			changes, err = find(ctx)
			return err
		})
		return changes, err
	}
}
