package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// parseOnly takes the work out of every command, and leaves its flags and its check of the arguments.
func parseOnly(root *cobra.Command) *cobra.Command {
	if os.Getenv("MANUAL_RUN") != "" {
		return root
	}
	var flags []string
	var strip func(*cobra.Command)
	strip = func(cmd *cobra.Command) {
		cmd.PersistentPreRun, cmd.PreRun, cmd.Run, cmd.PostRun, cmd.PersistentPostRun = nil, nil, nil, nil, nil
		cmd.PersistentPreRunE, cmd.PreRunE, cmd.PostRunE, cmd.PersistentPostRunE = nil, nil, nil, nil
		cmd.RunE = func(_ *cobra.Command, args []string) error {
			if cmd.HasSubCommands() {
				return fmt.Errorf("%q is no command of %s", args, cmd.CommandPath())
			}
			return nil
		}
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) { flags = append(flags, "--"+flag.Name) })
		for _, sub := range cmd.Commands() {
			strip(sub)
		}
	}
	strip(root)
	if os.Getenv("MANUAL_LIST") != "" {
		for _, cmd := range root.Commands() {
			fmt.Println(cmd.Name())
		}
		for _, flag := range flags {
			fmt.Println(flag)
		}
		os.Exit(0)
	}
	return root
}
