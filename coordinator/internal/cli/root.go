// Package cli is the command line of hostlease-coordinator, and of the same program as kubectl-hostlease.
package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

const (
	programName = "hostlease-coordinator"
	// pluginFile is the name under which kubectl finds the program, for pluginName.
	pluginFile = "kubectl-hostlease"
	pluginName = "kubectl hostlease"
)

// failure is an error of the work itself. Any other is one of usage.
type failure struct{ error }

// Failed marks an error as one of the work. It returns nil for nil.
func Failed(err error) error {
	if err == nil {
		return nil
	}
	return failure{err}
}

// Main runs the program and returns its exit status. The command run comes from
// outside, so that the operator's commands need nothing of the controller.
func Main(ctx context.Context, args []string, newRun func(*Cluster) *cobra.Command) int {
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, nil)))
	klog.SetSlogLogger(slog.Default())
	ctrllog.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))

	root := newRoot(filepath.Base(os.Args[0]), newRun)
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	root.PrintErrf("%s: %v\n", root.DisplayName(), advise(root, err.Error()))
	if errors.As(err, &failure{}) {
		return exitFailed
	}
	root.PrintErrf("Run '%s --help' for usage.\n", cmd.CommandPath())
	return exitUsage
}

func newRoot(file string, newRun func(*Cluster) *cobra.Command) *cobra.Command {
	root := &cobra.Command{
		Use:   programName,
		Short: "Give Kubernetes Machines real servers, and take them back",
		Example: `  hostlease-coordinator status --namespace fleet
  hostlease-coordinator enroll worker-0 --namespace fleet --out enrolled
  hostlease-coordinator host cordon -l rack=r1 --context prod --namespace fleet`,
		Version:       version(),
		SilenceErrors: true, SilenceUsage: true,
	}
	target := newCluster(root)
	root.AddCommand(newRun(target), newStatus(target), newEnroll(target), newToken(target), newHost(target), newCapacity(target), newGate(target), newAdopt(target), newUninstall(target), newVersion())
	if strings.HasPrefix(file, pluginFile) {
		root.Use, root.Annotations = pluginFile, map[string]string{cobra.CommandDisplayNameAnnotation: pluginName}
		respellHelp(root)
	}
	return root
}

func respellHelp(cmd *cobra.Command) {
	cmd.Long, cmd.Example = respell(cmd, cmd.Long), strings.ReplaceAll(cmd.Example, programName+" ", pluginName+" ")
	for _, sub := range cmd.Commands() {
		respellHelp(sub)
	}
}

// nameOneOf is the RunE of a command that only groups others.
func nameOneOf(cmd *cobra.Command, _ []string) error {
	var names []string
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			names = append(names, sub.Name())
		}
	}
	return errors.New("name one of: " + strings.Join(names, ", "))
}

func newVersion() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Example: "  hostlease-coordinator version", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), cmd.Root().DisplayName(), version())
			return Failed(err)
		},
	}
}

// release is set by the linker in the image.
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
