// Package cli is the command line of hostlease-agent.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/hostlease/hostlease/agent"
	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/status"
	"github.com/hostlease/hostlease/lease"
)

// The exit statuses.
const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
)

// failure is an error from a command's work. All others come from cobra, and
// are about usage.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

func action(work func(cmd *cobra.Command) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		if err := work(cmd); err != nil {
			return failure{err}
		}
		return nil
	}
}

// Main runs one command and returns its exit status.
func Main(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := rootCommand(stdout, stderr)
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitDone
	}
	fmt.Fprintf(stderr, "%s: %s\n", root.Name(), lease.PrintableLines(err.Error()))
	if _, ok := errors.AsType[*config.Error](err); ok {
		return exitUsage
	}
	if _, ok := errors.AsType[failure](err); ok {
		return exitFailed
	}
	fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
	return exitUsage
}

func rootCommand(stdout, stderr io.Writer) *cobra.Command {
	root := &cobra.Command{
		Use:   "hostlease-agent",
		Short: "Offer this host to Kubernetes Machines, provision it and clean it",
		Example: `  hostlease-agent run --config /etc/hostlease/agent.yaml
  hostlease-agent status`,
		Version:       status.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(stdout)
	root.SetErr(stderr)
	configFile := root.PersistentFlags().String("config", config.DefaultFile, "the agent's config `file`")
	root.AddCommand(runCommand(configFile), joinCommand(), statusCommand(configFile), inventoryCommand(configFile), doctorCommand(configFile), cleanCommand(configFile),
		powerCommand(configFile), bootCommand(configFile), mediaCommand(configFile), bmcCommand(configFile), imageCommand(),
		isoCommand(), bootstrapCommand(), biosCommand(configFile), versionCommand())

	// Left alone, cobra answers an unknown shell with its help and status 0.
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.RunE = func(*cobra.Command, []string) error { return errors.New("name a shell: bash, fish, powershell or zsh") }
	}
	return root
}

func runCommand(configFile *string) *cobra.Command {
	return &cobra.Command{
		Use:   "run",
		Short: "Run the agent",
		Long: `Run the agent until SIGINT or SIGTERM.

While the host is free it bids for a Machine. It provisions and cleans the host
only on the coordinator's order. Stopping the agent touches no workload.`,
		Example: `  hostlease-agent run
  hostlease-agent run --config ./agent.yaml`,
		Args: cobra.NoArgs,
		RunE: action(func(cmd *cobra.Command) error {
			slog.SetDefault(slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
			return agent.Run(cmd.Context(), *configFile, slog.Default())
		}),
	}
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  hostlease-agent version",
		Args:    cobra.NoArgs,
		RunE: action(func(cmd *cobra.Command) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), cmd.Root().Name(), status.Version())
			return err
		}),
	}
}
