package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/address"
	"github.com/hostlease/hostlease/coordinator/internal/pki"
	"github.com/hostlease/hostlease/coordinator/internal/store"
	"github.com/hostlease/hostlease/lease"
)

// maxNamed bounds the Hosts that an error names for one cause.
const maxNamed = 20

func newGate(target *Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use: "gate", Short: "Show and change the addresses at which agents look for the gate",
		Example: "  hostlease-coordinator gate list --namespace fleet",
		Args:    cobra.NoArgs,
		RunE:    nameOneOf,
	}
	cmd.AddCommand(newAnnounce(target), newGateList(target), newWithdraw(target))
	return cmd
}

func newAnnounce(target *Cluster) *cobra.Command {
	var timeout time.Duration
	var urls gateURLs
	cmd := &cobra.Command{
		Use:   "announce URL...",
		Short: "Tell every agent of further addresses of the gate",
		Long: `Store the addresses beside the CA, and wait until every enrolled Host has them.
Nothing has to answer there yet. If a Host is left, it is named and the exit
status is 1; the addresses stay announced. It is safe to repeat.`,
		Example: "  hostlease-coordinator gate announce https://192.0.2.10:32379 --namespace fleet",
		Args: func(cmd *cobra.Command, args []string) error {
			if timeout < 0 {
				return errors.New("--timeout is negative: give a time such as 1m, or 0 not to wait")
			}
			return urls.parse(cmd, args)
		},
		RunE: target.run(func(cmd *cobra.Command, c apiClient, _ []string) error {
			if err := urls.edit(cmd, c, address.Book.Announce, "is announced"); err != nil || timeout == 0 {
				return err
			}
			count, err := urls.awaitHosts(cmd.Context(), c, timeout)
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "Every enrolled Host has learnt that (%d)\n", count)
			}
			return err
		}),
	}
	cmd.Flags().DurationVar(&timeout, "timeout", time.Minute, "how long to wait for the Hosts; 0 does not wait")
	return cmd
}

func newWithdraw(target *Cluster) *cobra.Command {
	var urls gateURLs
	return &cobra.Command{
		Use: "withdraw URL...", Short: "Take back addresses that were announced or are remembered",
		Example: "  hostlease-coordinator gate withdraw https://old.example:2379 --namespace fleet",
		Args:    urls.parse,
		RunE: target.run(func(cmd *cobra.Command, c apiClient, _ []string) error {
			return urls.edit(cmd, c, address.Book.Withdraw, "is withdrawn")
		}),
	}
}

func newGateList(target *Cluster) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the gate's addresses, where each comes from, and how many Hosts have learnt it",
		Example: "  hostlease-coordinator gate list --namespace fleet",
		Args:    cobra.NoArgs,
		RunE: target.run(func(cmd *cobra.Command, c apiClient, _ []string) error {
			ca, err := pki.Load(cmd.Context(), c, c.namespace, nil)
			if err != nil {
				return explainMissing(err)
			}
			hosts, err := c.hosts(cmd.Context())
			if err != nil {
				return err
			}
			enrolled, learnt := 0, map[string]int{}
			for _, h := range hosts {
				if h.Spec.EnrollmentID != "" {
					enrolled++
					for _, u := range h.Status.GateURLs {
						learnt[u]++
					}
				}
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 3, ' ', 0)
			fmt.Fprintln(table, "URL\tSOURCE\tHOSTS")
			for _, a := range ca.Gate.List() {
				fmt.Fprintf(table, "%s\t%s\t%d/%d\n", a.URL, a.Source, learnt[a.URL], enrolled)
			}
			return table.Flush()
		}),
	}
}

func explainMissing(err error) error {
	if errors.Is(err, pki.ErrMissing) {
		return fmt.Errorf("%w; pass the coordinator's --namespace, or start the coordinator first", err)
	}
	return err
}

// gateURLs are the addresses that a command names.
type gateURLs []string

func (urls *gateURLs) parse(_ *cobra.Command, args []string) (err error) {
	if len(args) == 0 {
		return errors.New("name at least one address, as https://HOST:PORT")
	}
	*urls, err = ParseGateURLs("the addresses", args)
	return err
}

func (urls gateURLs) edit(cmd *cobra.Command, c apiClient, change func(address.Book, []string) (address.Book, error), outcome string) error {
	err := pki.EditAddresses(cmd.Context(), c, c.namespace, func(b address.Book) (address.Book, error) { return change(b, urls) })
	if err != nil {
		return explainMissing(err)
	}
	for _, u := range urls {
		fmt.Fprintln(cmd.OutOrStdout(), u, outcome)
	}
	return nil
}

// awaitHosts returns how many Hosts are enrolled, once all of them have the addresses.
func (urls gateURLs) awaitHosts(ctx context.Context, c apiClient, timeout time.Duration) (int, error) {
	// The first listing is not part of the wait, so that a short one still names the Hosts.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := c.List(ctx, &v1alpha1.HostList{}, client.InNamespace(c.namespace), client.Limit(1)); err != nil {
		return 0, fmt.Errorf("list the Hosts: %w", err)
	}
	hosts, changed := store.New(store.Config[*v1alpha1.Host]{Client: c, Namespace: c.namespace, List: &v1alpha1.HostList{}}), make(chan struct{}, 1)
	if err := hosts.Start(ctx, func(_, _ *v1alpha1.Host) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}); err != nil {
		return 0, err
	}
	for deadline := time.After(timeout); ; {
		enrolled := slices.DeleteFunc(hosts.All(), func(h *v1alpha1.Host) bool { return h.Spec.EnrollmentID == "" })
		count := len(enrolled)
		left := slices.DeleteFunc(enrolled, func(h *v1alpha1.Host) bool {
			return !slices.ContainsFunc(urls, func(u string) bool { return !slices.Contains(h.Status.GateURLs, u) })
		})
		if len(left) == 0 {
			return count, nil
		}
		select {
		case <-changed:
		case <-deadline:
			return count, notLearnt(left, count)
		case <-ctx.Done():
			return count, notLearnt(left, count)
		}
	}
}

func notLearnt(left []*v1alpha1.Host, enrolled int) error {
	const (
		offline   = "not connected; they learn it when they next reach this gate"
		tooOld    = "have learnt no address at all; upgrade the agent, or add the address to its etcd.endpoints and restart it"
		notStored = "connected, but have not stored it; see that the coordinator runs, and that their stateDir has room"
	)
	names := map[string][]string{}
	for _, h := range left {
		cause := notStored
		if !connected(h) {
			cause = offline
		} else if len(h.Status.GateURLs) == 0 {
			cause = tooOld
		}
		names[cause] = append(names[cause], h.Name)
	}
	var lines strings.Builder
	for _, cause := range []string{offline, tooOld, notStored} {
		list := slices.Sorted(slices.Values(names[cause]))
		if len(list) > maxNamed {
			list = append(list[:maxNamed], fmt.Sprintf("and %d more", len(list)-maxNamed))
		}
		if len(list) > 0 {
			fmt.Fprintf(&lines, "\n  %s: %s", strings.Join(list, ", "), cause)
		}
	}
	return fmt.Errorf("%d of %d Hosts have not learnt that, and a move would leave them behind; run the command again once they can:%s", len(left), enrolled, &lines)
}

// ParseGateURLs returns each address once. An error quotes none, since it may hold a password.
func ParseGateURLs(what string, texts []string) (urls []string, _ error) {
	for i, text := range texts {
		u, err := lease.ParseGateURL(text)
		if err != nil {
			return nil, fmt.Errorf("%s: write entry %d as https://HOST:PORT, with an IP address or a DNS name, and a port up to 65535", what, i+1)
		}
		if !slices.Contains(urls, u) {
			urls = append(urls, u)
		}
	}
	return urls, nil
}
