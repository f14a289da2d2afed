package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hostlease/hostlease/coordinator/internal/cli"
	"github.com/hostlease/hostlease/coordinator/internal/serve"
)

func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		eachCommand(sub, visit)
	}
}

func TestNoFlagOfOursIsKubectls(t *testing.T) {
	root := cli.NewRoot("hostlease-coordinator", serve.Command)
	global := root.PersistentFlags()
	eachCommand(root, func(cmd *cobra.Command) {
		cmd.LocalNonPersistentFlags().VisitAll(func(f *pflag.Flag) {
			if global.Lookup(f.Name) != nil || global.ShorthandLookup(f.Shorthand) != nil {
				t.Errorf("%s: --%s clashes with a flag of kubectl", cmd.CommandPath(), f.Name)
			}
		})
	})
}

func TestPluginHelpHasItsOwnName(t *testing.T) {
	root := cli.NewRoot("kubectl-hostlease", serve.Command)
	eachCommand(root, func(cmd *cobra.Command) {
		var help strings.Builder
		cmd.SetOut(&help)
		err := cmd.Help()
		if text := help.String(); err != nil || !strings.Contains(text, "kubectl hostlease") || !strings.Contains(text, "--context") ||
			strings.Contains(text, "hostlease-coordinator ") || strings.Contains(text, "kubectl-hostlease") {
			t.Errorf("%s: %v\n%s", cmd.CommandPath(), err, text)
		}
	})
}

// This only loads the config, so that nothing is dialled even if it fails.
func TestNoServerIsGuessed(t *testing.T) {
	empty := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(empty, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KUBECONFIG", empty)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for flag, want := range map[string]string{
		"--namespace=fleet":    "no context is chosen",
		"--request-timeout=5s": "no context is chosen",
		"--context=prdo":       `"prdo" does not exist`,
	} {
		var target *cli.Cluster
		root := cli.NewRoot("kubectl-hostlease", func(c *cli.Cluster) *cobra.Command {
			target = c
			return serve.Command(c)
		})
		if err := root.ParseFlags([]string{flag}); err != nil {
			t.Fatal(err)
		}
		if config, _, err := target.Load(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v and %v, want %q", flag, config, err, want)
		}
	}
}
