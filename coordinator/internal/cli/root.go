// Package cli is the command line of hostlease-coordinator.
package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hostlease/hostlease/coordinator/internal/kube"
)

const (
	exitFailed = 1
	exitUsage  = 2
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

	root := newRoot(newRun)
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	root.PrintErrf("%s: %v\n", root.Name(), err)
	if errors.As(err, &failure{}) {
		return exitFailed
	}
	root.PrintErrf("Run '%s --help' for usage.\n", cmd.CommandPath())
	return exitUsage
}

func newRoot(newRun func(*Cluster) *cobra.Command) *cobra.Command {
	var target Cluster
	root := &cobra.Command{
		Use:   "hostlease-coordinator",
		Short: "Give Kubernetes Machines real servers, and take them back",
		Example: `  hostlease-coordinator run --namespace fleet --advertise-url https://leases.example:2379
  hostlease-coordinator enroll worker-0 --namespace fleet --out enrolled
  hostlease-coordinator host cordon worker-0 --namespace fleet`,
		Version:       version(),
		SilenceErrors: true, SilenceUsage: true,
	}
	root.PersistentFlags().StringVar(&target.kubeconfig, "kubeconfig", "", "kubeconfig `file` (default: as kubectl, else the Pod's service account)")
	root.PersistentFlags().StringVarP(&target.namespace, "namespace", "n", "", "namespace of the Hosts and Machines (default: the kubeconfig's, else the Pod's)")
	root.AddCommand(newRun(&target), newEnroll(&target), newHost(&target), newCapacity(&target), newGate(&target), newAdopt(&target), newUninstall(&target), &cobra.Command{
		Use: "version", Short: "Print the version", Example: "  hostlease-coordinator version", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "hostlease-coordinator", version())
			return Failed(err)
		},
	})
	return root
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

// Cluster is where a command acts.
type Cluster struct{ kubeconfig, namespace string }

// Load reads the kubeconfig.
func (c *Cluster) Load() (config *rest.Config, namespace string, err error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.kubeconfig
	overrides := &clientcmd.ConfigOverrides{}
	overrides.Context.Namespace = c.namespace
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
	if config, err = loader.ClientConfig(); err == nil {
		namespace, _, err = loader.Namespace()
	}
	if err != nil {
		return nil, "", fmt.Errorf("find the cluster: %w; name a kubeconfig with --kubeconfig or KUBECONFIG", err)
	}
	if problems := validation.IsDNS1123Label(namespace); len(problems) > 0 {
		return nil, "", fmt.Errorf("--namespace %q: %s", namespace, strings.Join(problems, "; "))
	}
	config.UserAgent = "hostlease-coordinator/" + strings.Trim(version(), "()")
	config.QPS = -1 // the workers are few, and the API server has its own fairness
	return config, namespace, nil
}

// apiClient acts in one namespace.
type apiClient struct {
	client.WithWatch
	namespace string
}

func (c *Cluster) connect() (apiClient, error) {
	config, namespace, err := c.Load()
	if err != nil {
		return apiClient{}, err
	}
	connected, err := kube.NewClient(config)
	return apiClient{connected, namespace}, err
}

// run makes a command's RunE. All that fails in work is a failure, so check the usage in Args.
func (c *Cluster) run(work func(*cobra.Command, apiClient, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		api, err := c.connect()
		if err != nil {
			return err
		}
		return Failed(work(cmd, api, args))
	}
}
