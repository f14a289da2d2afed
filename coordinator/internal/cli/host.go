package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

func newHost(target *Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "host",
		Short:   "Act on Hosts",
		Example: "  hostlease-coordinator host cordon worker-0 --namespace fleet",
		RunE: func(*cobra.Command, []string) error {
			return errors.New("name one of: approve, cordon, uncordon, clean, power, keep, retire, reclaim")
		},
	}
	cmd.AddCommand(
		newCordon(target, "cordon", "Keep a host from taking a Machine; it keeps the one it has", true),
		newCordon(target, "uncordon", "Let a cordoned host take Machines again", false),
		newApprove(target), newClean(target), newPower(target), newKeep(target), newRetire(target), newReclaim(target),
	)
	return cmd
}

func newCordon(target *Cluster, verb, short string, cordoned bool) *cobra.Command {
	return hostCommand(target, verb, short, func(ctx context.Context, h hostClient) (string, error) {
		_, err := h.edit(ctx, func(host *v1alpha1.Host) error {
			host.Spec.Cordoned = cordoned
			return nil
		})
		return verb + "ed", err
	})
}

// hostAction returns what is printed after the Host's name.
type hostAction func(context.Context, hostClient) (string, error)

// hostCommand makes "host PATH NAME".
func hostCommand(target *Cluster, path, short string, act hostAction) *cobra.Command {
	cmd := hostsCommand(target, path, short, act)
	cmd.Use, cmd.Args = strings.TrimSuffix(cmd.Use, "..."), oneHost
	return cmd
}

func oneHost(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return errors.New("name one Host")
	}
	return checkHostName(args[0])
}

// hostsCommand makes "host PATH NAME...". One Host's failure does not stop the others.
func hostsCommand(target *Cluster, path, short string, act hostAction) *cobra.Command {
	verb := path[strings.LastIndex(path, " ")+1:]
	return &cobra.Command{
		Use: verb + " NAME...", Short: short,
		Example: "  hostlease-coordinator host " + path + " worker-0 --namespace fleet",
		Args: func(_ *cobra.Command, args []string) (err error) {
			if len(args) == 0 {
				return errors.New("name at least one Host")
			}
			for _, name := range args {
				err = errors.Join(err, checkHostName(name))
			}
			return err
		},
		ValidArgsFunction: func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			return hostNames(cmd.Context(), target, args), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: target.run(func(cmd *cobra.Command, c apiClient, names []string) (errs error) {
			for _, name := range names {
				result, err := act(cmd.Context(), c.host(name))
				if err == nil {
					_, err = fmt.Fprintf(cmd.OutOrStdout(), "Host %s %s\n", name, result)
				}
				errs = errors.Join(errs, err)
			}
			return errs
		}),
	}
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

func hostNames(ctx context.Context, target *Cluster, given []string) (names []string) {
	c, err := target.connect()
	if len(given) > 0 || err != nil {
		return nil
	}
	hosts, _ := c.hosts(ctx) // completion has no place for an error
	for _, host := range hosts {
		names = append(names, host.Name)
	}
	return names
}
