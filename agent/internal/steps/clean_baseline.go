package steps

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/userdata"
	"github.com/hostlease/hostlease/agent/internal/cleaning/cleanup"
	"github.com/hostlease/hostlease/agent/internal/imaging/firstboot"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/lease"
)

// storedBaseline stays until the next binding replaces it, since a cleaning
// that was done but not journalled runs again.
type storedBaseline struct {
	versioned
	Binding lease.BindingID  `json:"binding"`
	Phase   journal.Phase    `json:"phase"`
	Host    cleanup.Baseline `json:"host"`
}

func baselineFile(stateDir string) string { return filepath.Join(stateDir, "baseline.json") }

func (s *Steps) kubeletNote() string { return filepath.Join(s.config.StateDir, "kubelet-was-enabled") }

// beforeProvisioning notes the host's state, once before the provision hook
// and once before the bootstrap: what the operator's hook sets up is the host's.
func (s *Steps) beforeProvisioning(ctx context.Context, job journal.Job) error {
	defer holdHeap()()
	old, _ := readBaseline(s.config.StateDir)
	if old.Binding == job.Binding && old.Phase == job.Phase {
		return nil // the step may have begun
	}
	old.Host.CNIFiles = nil // there may be very many, and the survey lists them anew
	if err := s.host.RestoreKubelet(ctx, s.kubeletNote()); err != nil {
		return err
	}
	s.restoreUnits(ctx)
	bootstrap, _ := os.ReadFile(s.script) // its own step says what is wrong with it
	if d, err := userdata.Read(ctx, bootstrap, s.variables(job.ProviderID, nil)); err == nil {
		bootstrap = d.Text()
	}
	before, err := s.host.Survey(ctx, bootstrap)
	if err != nil {
		return err
	}
	before.InheritImages(old.Host)
	switch {
	case job.Phase == journal.FirstBoot:
		// The first boot may have written the tenant's files already.
		before.Named, before.OperatorFiles = firstboot.Addresses(s.config), nil
	case old.Binding == job.Binding:
		before.OperatorFiles = old.Host.OperatorFiles // the hook may have fetched the tenant's secrets
	}
	if job.Phase == journal.Bootstrap {
		if err := s.beforeBootstrap(ctx, job); err != nil {
			return err
		}
	}
	return writeNotes(baselineFile(s.config.StateDir), storedBaseline{versioned{notesVersion}, job.Binding, job.Phase, before})
}

func readBaseline(stateDir string) (storedBaseline, error) {
	return readNotes[storedBaseline](baselineFile(stateDir))
}

// sinceBaseline returns the host whose cleaning spares what it had before the job's binding.
func sinceBaseline(ctx context.Context, h cleanup.Host, stateDir string, job journal.Job) (cleanup.Host, error) {
	footprint, err := readFootprint(stateDir)
	if h = h.After(footprint.Made); err != nil {
		return h, err
	}
	switch stored, err := readBaseline(stateDir); {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return h, fmt.Errorf("read %s: %w; remove it to clean without knowing what the host had before", baselineFile(stateDir), err)
	case job.Binding != "" && stored.Binding == job.Binding:
		return h.Since(stored.Host), nil
	case job.Binding == "", job.Request != "", job.Adopted:
		h = h.Since(stored.Host.Stale())                                                                                        // a tenant that this agent did not bring
		if clues, _ := readClues(stateDir); job.Binding == "" && footprint.Run == "" && !clues.Node && len(h.Evidence()) == 0 { // the cleaning reports a fault
			return h.WithoutTenant(ctx)
		}
		return h, nil
	}
	// No step starts without a baseline, so all that is here was here before.
	now, err := h.Survey(ctx, nil)
	return h.Since(now), err
}
