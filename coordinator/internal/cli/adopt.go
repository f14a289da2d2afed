package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/adopt"
)

func newAdopt(target *Cluster) *cobra.Command {
	var (
		r      adopt.Request
		dryRun bool
		wait   time.Duration
	)
	cmd := &cobra.Command{
		Use:   "adopt NAME",
		Short: "Give a running Node a Machine",
		Long: `Create a Machine called NAME for the Node that runs on Host NAME. Nothing runs or
restarts on the server, and the Node keeps its providerID. From then on, deleting
the Machine drains the Node and cleans the server.

A refusal changes nothing, and an adoption that was cut short can be repeated.`,
		Example: `  hostlease-coordinator adopt worker-0 --namespace fleet --dry-run
  hostlease-coordinator adopt worker-0 --namespace fleet --node worker-0.example.com`,
		Args: func(cmd *cobra.Command, args []string) error {
			if err := oneHost(cmd, args); err != nil {
				return err
			}
			if r.Name, r.Node = args[0], cmp.Or(r.Node, args[0]); checkHostName(r.Node) != nil {
				return fmt.Errorf("--node %.300q cannot be a Node's name; copy it from 'kubectl get nodes'", r.Node)
			}
			return nil
		},
		ValidArgsFunction: target.completeHosts,
		RunE: target.run(func(cmd *cobra.Command, c apiClient, _ []string) error {
			r.Namespace = c.namespace
			text, err := c.host(r.Name).adopt(cmd.Context(), r, dryRun, wait)
			if err == nil {
				_, err = fmt.Fprint(cmd.OutOrStdout(), text)
			}
			return err
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&r.Node, "node", "", "the Node's `name` (default: NAME)")
	flags.StringVar(&r.Cluster, "cluster", "", "the Node's Cluster API `Cluster` (default: the namespace's only one; with none, OpenShift's Machine API)")
	flags.BoolVar(&r.ControlPlane, "control-plane", false, "allow a Node of the control plane")
	flags.BoolVar(&dryRun, "dry-run", false, "only print what would be made, and what a later release would remove")
	flags.DurationVar(&wait, "wait", 30*time.Second, "how long to wait for the agent; the adoption stands either way")
	return cmd
}

func (h hostClient) adopt(ctx context.Context, r adopt.Request, dryRun bool, wait time.Duration) (string, error) {
	plan, err := adopt.Prepare(ctx, h.WithWatch, r)
	switch {
	case err != nil:
		return "", fmt.Errorf("refused: %w", err)
	case dryRun:
		return plan.Describe()
	}
	host, err := plan.Apply(ctx)
	if err != nil {
		return "", fmt.Errorf("%w; run the command again once that is mended", err)
	}
	host = h.watch(ctx, host, wait, func(h *v1alpha1.Host) bool { return h.Status.Phase == v1alpha1.PhaseProvisioned })
	switch {
	case host == nil:
		return "", noSuchHost{h.key}
	case host.Status.Phase == v1alpha1.PhaseProvisioned:
		return fmt.Sprintf("Node %s adopted by Machine %s\n", r.Node, r.Name), nil
	case wait <= 0:
		return fmt.Sprintf("Machine %s made for Node %s\n", r.Name, r.Node), nil
	}
	return "", fmt.Errorf("Machine %s is made, but the agent has not confirmed within %s: %s; it goes on by itself once that is mended",
		r.Name, wait, conditionMessage(host, v1alpha1.Provisioned))
}
