package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hostlease/hostlease/coordinator/internal/uninstall"
)

func newUninstall(target *Cluster) *cobra.Command {
	var u uninstall.Uninstall
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Take our finalizers off Hosts and Machines, and order nothing",
		Long: `Take our finalizers off the namespace's Hosts and Machines, and mark them so that
a coordinator leaves them alone. No host is cleaned and no Node is removed, now or
when they are deleted. A release that has been ordered already goes on.

That includes the teams' HostleaseMachines in other namespaces: those that have one
of these Hosts, and those that have none yet and are in a namespace with a grant.

Run it before you delete the namespace, which takes the coordinator with it. If
you have not, it ends the wait. Deleting a Cluster API Machine still has Cluster
API drain and remove its Node.`,
		Example: "  hostlease-coordinator uninstall --namespace fleet --dry-run",
		Args:    cobra.NoArgs,
		RunE: target.run(func(cmd *cobra.Command, c apiClient, _ []string) error {
			u.Namespace, u.Warn = c.namespace, func(text string) { cmd.PrintErrln(text) }
			verb := map[bool]string{false: "let go", true: "taken back"}[u.Undo]
			if u.DryRun {
				verb = "would be " + verb
			}
			if !u.Undo {
				warnOfMaintenances(cmd, c)
			}
			count := 0
			err := u.Run(cmd.Context(), c, func(object string) {
				count++
				fmt.Fprintln(cmd.OutOrStdout(), object, verb)
			})
			if err == nil && count == 0 {
				cmd.PrintErrf("Namespace %s has no Host or Machine to change.\n", c.namespace)
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&u.DryRun, "dry-run", false, "only list the objects")
	cmd.Flags().BoolVar(&u.Undo, "undo", false, "hand the objects back to the coordinator")
	return cmd
}

// warnOfMaintenances refuses nothing, since uninstall must work with no coordinator left.
func warnOfMaintenances(cmd *cobra.Command, c apiClient) {
	hosts, _ := c.hosts(cmd.Context()) // the uninstall itself tells of that
	for _, h := range hosts {
		if h.Spec.Maintenance != nil || maintenanceStep(&h) != "" {
			cmd.PrintErrln(advise(cmd, fmt.Sprintf("Host %s is in maintenance, and an uninstall leaves its Node cordoned and its health checks off. "+
				"Before it, or after --undo, run '%s host resume %[1]s --namespace %[3]s'.", h.Name, programName, h.Namespace)))
		}
	}
}
