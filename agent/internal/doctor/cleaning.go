package doctor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/hostlease/hostlease/agent/internal/cleaning/cleanup"
	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/lease"
)

func checkCleaning(_ context.Context, c *config.Config) (Verdict, string) {
	const fine = "no link or mount stands in its way"
	if _, err := os.Stat(c.Root); os.IsNotExist(err) { // the agent makes a test root
		return OK, fine
	}
	// A bound host has its tenant's mounts, which cleaning undoes.
	state, _ := journal.In(c.StateDir).Load() // the check of the state reports that
	h, err := cleanup.New(c.Root, c.Clean.KeepPaths)
	if err == nil {
		err = h.CheckLayout(c.Hooks.Provision != "", c.Hooks.Deprovision != "" || state.Job.Phase != journal.Free || len(h.Evidence()) > 0)
	}
	if err != nil {
		return Failed, lease.Printable(err.Error())
	}
	absent := slices.DeleteFunc(slices.Clone(c.Clean.KeepPaths), func(path string) bool {
		_, err := os.Lstat(filepath.Join(c.Root, path))
		return !os.IsNotExist(err)
	})
	if len(absent) > 0 {
		return Warning, fmt.Sprintf("clean.keepPaths lists %q, which the host does not have; check the spelling, unless a tenant will make it", absent)
	}
	return OK, fine
}
