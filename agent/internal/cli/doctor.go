package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/doctor"
)

func doctorCommand(configFile *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that this host can take part, and say how to mend it if not",
		Long: `Check the config, credentials, clock, etcd, BMC and tools. It changes nothing.
Exits 1 if a check fails; a warning does not.`,
		Example: "  hostlease-agent doctor\n  hostlease-agent doctor -o json",
		Args:    cobra.NoArgs,
	}
	output := outputFlag(cmd)
	cmd.RunE = action(func(cmd *cobra.Command) error {
		c, err := config.Load(*configFile)
		if err != nil {
			return err
		}
		findings, failed := doctor.Examine(cmd.Context(), c), 0
		var rows []row
		for _, f := range findings {
			rows = append(rows, row{f.Check, string(f.Verdict) + ": " + f.Detail})
			if f.Verdict == doctor.Failed {
				failed++
			}
		}
		if err := show(cmd.OutOrStdout(), *output, findings, func([]doctor.Finding) []row { return rows }); err != nil || failed == 0 {
			return err
		}
		return fmt.Errorf("%d of %d checks failed", failed, len(findings))
	})
	return cmd
}
