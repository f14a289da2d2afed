package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hostlease/hostlease/coordinator/internal/enroll"
)

func newApprove(target *Cluster) *cobra.Command {
	var (
		b           batch
		fingerprint string
	)
	approval := func(namespace string) enroll.Approval {
		return enroll.Approval{Namespace: namespace, Selector: b.selector.Selector, Fingerprint: fingerprint}
	}
	b.choose = func(cmd *cobra.Command, c apiClient, given []string) ([]string, error) {
		if len(given) > 0 {
			return given, nil
		}
		return approval(c.namespace).Selected(cmd.Context(), c)
	}
	b.act = func(ctx context.Context, h hostClient) (string, error) {
		result, err := approval(h.key.Namespace).Run(ctx, h, h.key.Name)
		if err != nil {
			return "", fmt.Errorf("Host %s is not approved: %w", h.key.Name, err)
		}
		return result, nil
	}
	cmd := b.command(target, "approve", "Let in the key or the new mainboard that waits on a Pending Host")
	cmd.Long = cmd.Short + `. Nothing on the server changes.

Check the Host's status.pendingKeys or status.pendingBoards first. If several wait, name one
with --fingerprint. A selector skips the Hosts on which no key waits, and approves no mainboard.`
	cmd.Example += "\n  hostlease-coordinator host approve -l rack=r1 --namespace fleet"
	cmd.Args = func(cmd *cobra.Command, names []string) error {
		if cmd.Flags().Changed("fingerprint") && fingerprint == "" {
			return errors.New("--fingerprint is empty; copy it from the Host's status.pendingKeys")
		}
		return b.checkArgs(cmd, names)
	}
	cmd.Flags().StringVar(&fingerprint, "fingerprint", "", "approve only the key or mainboard with this `fingerprint`")
	return cmd
}
