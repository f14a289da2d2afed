package cleaning

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/runner"
	"github.com/hostlease/hostlease/agent/internal/bootstrap/userdata"
	"github.com/hostlease/hostlease/agent/internal/cleaning/cleanup"
	"github.com/hostlease/hostlease/agent/internal/imaging/firstboot"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/agent/internal/rootfs"
)

func (c *Cleaner) kubeletNote() string {
	return filepath.Join(c.config.StateDir, "kubelet-was-enabled")
}

// BeforeProvisioning notes the host's state, once before the provision hook
// and once before the bootstrap: what the operator's hook sets up is the host's.
func (c *Cleaner) BeforeProvisioning(ctx context.Context, job journal.Job) error {
	defer limitMemory()()
	old, _ := c.baseline.read()
	if old.Binding == job.Binding && old.Phase == job.Phase {
		return nil // the step may have begun
	}
	old.Host.CNIFiles = nil // there may be very many, and the survey lists them anew
	if err := c.host.RestoreKubelet(ctx, c.kubeletNote()); err != nil {
		return err
	}
	c.restoreUnits(ctx)
	bootstrap, _ := os.ReadFile(runner.DataFile(c.config)) // its own step says what is wrong with it
	if d, err := userdata.Read(ctx, bootstrap, runner.Variables(c.config, job.ProviderID)); err == nil {
		bootstrap = d.Text()
	}
	before, err := c.host.Survey(ctx, bootstrap)
	if err != nil {
		return err
	}
	before.InheritImages(old.Host)
	switch {
	case job.Phase == journal.FirstBoot:
		// The first boot may have written the tenant's files already.
		before.Named, before.OperatorFiles = firstboot.Addresses(c.config), nil
	case old.Binding == job.Binding:
		before.OperatorFiles = old.Host.OperatorFiles // the hook may have fetched the tenant's secrets
	}
	if job.Phase == journal.Bootstrap {
		if err := c.beforeBootstrap(ctx, job); err != nil {
			return err
		}
	}
	return c.baseline.write(storedBaseline{job.Binding, job.Phase, before})
}

// sinceBaseline returns the host whose cleaning spares what it had before the job's binding.
func (c *Cleaner) sinceBaseline(ctx context.Context, job journal.Job) (cleanup.Host, error) {
	snapshot, err := c.snapshot.read()
	h := c.host.After(snapshot.Made)
	if err != nil {
		return h, err
	}
	switch stored, err := c.baseline.read(); {
	case err != nil:
		return h, err
	case job.Binding != "" && stored.Binding == job.Binding:
		return h.Since(stored.Host), nil
	case job.Binding == "", job.Request != "", job.Adopted:
		h = h.Since(stored.Host.Stale()) // a tenant that this agent did not bring
		node, _ := c.node.read()         // the cleaning reports a fault
		if job.Binding == "" && snapshot.Run == "" && !node.Node && len(h.Evidence()) == 0 {
			return h.WithoutTenant(ctx)
		}
		return h, nil
	}
	// No step starts without a baseline, so all that is here was here before.
	now, err := h.Survey(ctx, nil)
	return h.Since(now), err
}

func (c *Cleaner) beforeBootstrap(ctx context.Context, job journal.Job) error {
	before, err := c.host.Snapshot(ctx)
	if err != nil {
		return err
	}
	tree, err := rootfs.Open(c.config.System())
	if err != nil {
		return err
	}
	defer tree.Close()
	_, err = userdata.ClearSentinel(tree)
	if err := cmp.Or(err, c.runs.Reserve(runner.Name(job))); err != nil {
		return err
	}
	return c.snapshot.write(storedSnapshot{Run: runner.Name(job), Before: &before})
}

// CheckNotLost keeps a bootstrap whose run was removed from running again.
func (c *Cleaner) CheckNotLost(job journal.Job) error {
	if stored, _ := c.snapshot.read(); stored.Run == runner.Name(job) && !c.runs.Has(stored.Run) { // the release reports that
		return fmt.Errorf("the bootstrap was started, but its result is lost, since %s was removed", c.runs.Runs)
	}
	return nil
}

// AfterBootstrap notes what the bootstrap has made, unless that is known. One
// that still runs is ended first. lastSeen stands in for an end that is lost.
func (c *Cleaner) AfterBootstrap(ctx context.Context, lastSeen time.Time) error {
	stored, err := c.snapshot.read()
	if stored.Before == nil {
		return err
	}
	defer limitMemory()()
	note := func(ended time.Time, before *cleanup.Snapshot) error {
		baseline, _ := c.baseline.read() // the cleaning reports that
		made, err := c.host.Since(baseline.Host).MadeSince(ctx, *stored.Before, ended)
		if err != nil {
			return fmt.Errorf("note what the bootstrap made: %w", err)
		}
		return c.snapshot.write(storedSnapshot{stored.Run, before, made})
	}
	switch ended, running := c.runs.Ended(stored.Run); {
	case running:
		// Ending the run forgets it, so a crash must find a first note.
		return cmp.Or(note(time.Now(), stored.Before), c.runs.End(ctx, stored.Run), note(time.Now(), nil))
	case cmp.Or(ended, lastSeen).IsZero():
		return nil // with no end to go by, the operator's later work would count as the tenant's
	default:
		return note(cmp.Or(ended, lastSeen), nil)
	}
}
