package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hostlease/hostlease/coordinator/internal/enroll"
)

func newApprove(target *Cluster) *cobra.Command {
	var (
		a        enroll.Approval
		selector string
	)
	cmd := &cobra.Command{
		Use:   "approve NAME... | -l SELECTOR",
		Short: "Let in the key that waits on a Pending Host",
		Long: `Let in the key that waits on a Pending Host. Nothing on the server changes.

Check the key in the Host's status.pendingKeys first. If several wait, name one with --fingerprint.`,
		Example: `  hostlease-coordinator host approve worker-0 --namespace fleet
  hostlease-coordinator host approve -l rack=r1 --namespace fleet`,
		ValidArgsFunction: func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
			return hostNames(cmd.Context(), target, nil), cobra.ShellCompDirectiveNoFileComp
		},
		Args: func(cmd *cobra.Command, names []string) (err error) {
			if (len(names) == 0) == (selector == "") {
				return errors.New("name Hosts or pass --selector, but not both")
			}
			if cmd.Flags().Changed("fingerprint") && a.Fingerprint == "" {
				return errors.New("--fingerprint is empty; copy it from the Host's status.pendingKeys")
			}
			if a.Selector, err = labels.Parse(selector); err != nil {
				return fmt.Errorf("--selector: %w", err)
			}
			a.Names = slices.Compact(slices.Sorted(slices.Values(names)))
			return checkHostNames(a.Names)
		},
		RunE: target.run(func(cmd *cobra.Command, c apiClient, _ []string) error {
			a.Namespace = c.namespace
			return a.Run(cmd.Context(), c, func(name, result string) { fmt.Fprintln(cmd.OutOrStdout(), "Host", name, result) })
		}),
	}
	cmd.Flags().StringVarP(&selector, "selector", "l", "", "approve every Pending Host with these `labels`")
	cmd.Flags().StringVar(&a.Fingerprint, "fingerprint", "", "approve only the key with this `fingerprint`")
	return cmd
}
