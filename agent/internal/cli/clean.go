package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hostlease/hostlease/agent/internal/cleaning"
	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/lease"
)

func cleanCommand(configFile *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "clean --dry-run",
		Short: "List what a release would remove",
		Long: `List what a release of this host would do now, in order, and change nothing.
Exits 1 if cleaning would meet a fault, such as a disk that it must refuse.`,
		Example: "  hostlease-agent clean --dry-run",
		Args:    cobra.NoArgs,
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "only list; required")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if !*dryRun {
			return errors.New("a host is cleaned only on an order: add --dry-run, or run 'hostlease-coordinator host clean NAME'")
		}
		return nil
	}
	cmd.RunE = action(func(cmd *cobra.Command) error {
		c, err := config.Load(*configFile)
		if err != nil {
			return err
		}
		state, damage := journal.In(c.StateDir).Load()
		if errors.Is(damage, journal.ErrAbsent) {
			damage = nil
		}
		plan, fault := cleaning.Plan(cmd.Context(), c, state.Job)
		for _, line := range plan {
			if _, err := fmt.Fprintln(cmd.OutOrStdout(), lease.Printable(line)); err != nil {
				return err
			}
		}
		if err := cmp.Or(damage, fault); err != nil {
			return errors.New(lease.Printable(err.Error()))
		}
		return nil
	})
	return cmd
}
