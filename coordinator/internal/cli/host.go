package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

func newHost(target *Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "host",
		Short:   "Act on Hosts",
		Example: "  hostlease-coordinator host cordon worker-0 --namespace fleet",
		RunE:    nameOneOf,
	}
	cmd.AddCommand(
		newCordon(target, "cordon", "Keep a host from taking a Machine; it keeps the one it has", true),
		newCordon(target, "uncordon", "Let a cordoned host take Machines again", false),
		newApprove(target), newInstall(target), newLogs(target), newMaintain(target), newResume(target), newClean(target), newPower(target), newKeep(target), newRetire(target), newReclaim(target),
	)
	for _, sub := range cmd.Commands() {
		if !sub.HasSubCommands() {
			sub.ValidArgsFunction = target.completeHosts
		}
	}
	return cmd
}

func newCordon(target *Cluster, verb, short string, cordoned bool) *cobra.Command {
	return hostsCommand(target, verb, short, func(ctx context.Context, h hostClient) (string, error) {
		_, err := h.edit(ctx, func(host *v1alpha1.Host) error {
			host.Spec.Cordoned = cordoned
			return nil
		})
		return verb + "ed", err
	})
}

func oneHost(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return errors.New("name one Host")
	}
	return checkHostName(args[0])
}

func checkHostName(name string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("%.300q cannot be a Host's name: use at most 253 lower-case letters, digits, '-' and '.', with a letter or digit at each end", name)
	}
	return nil
}

// checkHostNames tells of the first bad name.
func checkHostNames(names []string) (err error) {
	for _, name := range names {
		err = cmp.Or(err, checkHostName(name))
	}
	return err
}
