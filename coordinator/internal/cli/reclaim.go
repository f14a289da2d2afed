package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

// checksAtOnce spares the API server: each Host's check lists the Nodes.
const checksAtOnce = 8

type reclaimOptions struct {
	confirmation
	from   string
	dryRun bool
	wait   time.Duration
}

func newReclaim(target *Cluster) *cobra.Command {
	var o reclaimOptions
	cmd := &cobra.Command{
		Use:   "reclaim --from NAMESPACE",
		Short: "Return the hosts of a deleted namespace to the pool",
		Long: `Give the order of 'host clean' to every host that is bound to a Machine of a deleted
namespace, or keeps the data of one of its pools. That data is wiped.

It is refused while the namespace exists and is not being deleted. One Host's failure
stops no other, and the command can be repeated.`,
		Example: "  hostlease-coordinator host reclaim --from team-a --namespace fleet --dry-run",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(validation.IsDNS1123Label(o.from)) > 0 {
				return fmt.Errorf("--from must name the deleted namespace, and %.100q cannot be one", o.from)
			}
			return cobra.NoArgs(cmd, args)
		},
		RunE: target.run(o.run),
	}
	o.addTo(cmd)
	cmd.Flags().StringVar(&o.from, "from", "", "the deleted `namespace`")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "only list and check the Hosts")
	cmd.Flags().DurationVar(&o.wait, "wait", 10*time.Second, "how long to wait for the outcomes; the orders stand either way")
	return cmd
}

// reclaimed is a Host on its way through the command. An error ends that way.
type reclaimed struct {
	hostClient
	host   *v1alpha1.Host
	status v1alpha1.RequestStatus
	err    error
}

func (o *reclaimOptions) run(cmd *cobra.Command, c apiClient, _ []string) error {
	ctx := cmd.Context()
	if err := o.checkDeleted(ctx, c); err != nil {
		return err
	}
	all, err := c.hosts(ctx)
	if err != nil {
		return err
	}
	var held []*reclaimed
	for _, host := range all {
		if binding.Holder(&host) == o.from {
			held = append(held, &reclaimed{hostClient: c.host(host.Name), host: &host})
		}
	}
	if len(held) == 0 {
		cmd.PrintErrf("Namespace %s holds no Host of namespace %s.\n", o.from, c.namespace)
		return nil
	}
	together(held, checksAtOnce, func(r *reclaimed) error {
		if err := checkUnpaused(r.host); err != nil {
			return err
		}
		return checkClean(ctx, c.WithWatch, r.host)
	})
	if n := o.list(held); n > 0 && !o.dryRun {
		if err := o.ask(fmt.Sprintf("Erase the Kubernetes data of these hosts (%d), and wipe their clean.wipeDisks?", n)); err != nil {
			return err
		}
		if err := o.checkDeleted(ctx, c); err != nil { // the answer may have taken long
			return err
		}
		o.clean(ctx, held)
	}
	var failures []error
	for _, r := range held {
		if r.err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", r.key.Name, r.err))
		}
	}
	if len(failures) > 0 {
		return fmt.Errorf("%d of %d Hosts cannot be reclaimed; run the command again once that is mended:\n%w", len(failures), len(held), errors.Join(failures...))
	}
	return nil
}

func (o *reclaimOptions) checkDeleted(ctx context.Context, c apiClient) error {
	if o.from == c.namespace {
		return fmt.Errorf("refused: %s is the namespace of the Hosts; name a team's with --from, or run 'host clean' for each Host", o.from)
	}
	var namespace corev1.Namespace
	switch err := c.Get(ctx, client.ObjectKey{Name: o.from}, &namespace); {
	case apierrors.IsNotFound(err):
	case err != nil:
		return fmt.Errorf("nothing was changed, because namespace %s may still exist: %w", o.from, err)
	case namespace.DeletionTimestamp == nil:
		return fmt.Errorf("refused: namespace %s exists; delete its Clusters to release their hosts, or run 'host clean' for a Host that none of its Machines uses", o.from)
	}
	return nil
}

// list prints the Hosts that have passed their checks, and counts them.
func (o *reclaimOptions) list(held []*reclaimed) (n int) {
	for _, r := range unfailed(held) {
		if b := r.host.Spec.Binding; b != nil {
			fmt.Fprintf(o.cmd.OutOrStdout(), "Host %s is bound to Machine %s\n", r.key.Name, lease.Printable(machineName(b)))
		} else {
			fmt.Fprintf(o.cmd.OutOrStdout(), "Host %s keeps the data of %q\n", r.key.Name, r.host.Spec.LastKnown.KeptFor)
		}
		n++
	}
	return n
}

// clean gives all orders before it waits for any.
func (o *reclaimOptions) clean(ctx context.Context, held []*reclaimed) {
	together(held, checksAtOnce, func(r *reclaimed) (err error) {
		meant := r.host
		r.host, err = r.edit(ctx, func(host *v1alpha1.Host) error {
			if running := runningRequest(host); running != nil && running.Action == v1alpha1.ActionClean {
				return nil // from an earlier run
			}
			if binding.Holder(host) != o.from {
				return errReturned
			}
			return r.setRequest(ctx, v1alpha1.ActionClean, meant, host)
		})
		if errors.Is(err, errReturned) {
			r.host, err = nil, nil
		}
		return err
	})
	together(held, len(held), func(r *reclaimed) (err error) {
		if r.host != nil {
			r.status, err = r.outcome(ctx, r.host, o.wait)
		}
		return err
	})
	for _, r := range unfailed(held) {
		result := "is no longer held by namespace " + o.from
		if r.host != nil {
			result = r.describe(v1alpha1.ActionClean, r.status)
		}
		fmt.Fprintln(o.cmd.OutOrStdout(), "Host", r.key.Name, result)
	}
}

// errReturned spares a Host that has left the namespace since it was listed.
var errReturned = errors.New("the Host has returned")

func unfailed(held []*reclaimed) []*reclaimed {
	return slices.DeleteFunc(slices.Clone(held), func(r *reclaimed) bool { return r.err != nil })
}

// together takes a step for each Host that has not failed, at most limit at once.
func together(held []*reclaimed, limit int, step func(*reclaimed) error) {
	var steps sync.WaitGroup
	slots := make(chan struct{}, limit)
	for _, r := range unfailed(held) {
		slots <- struct{}{}
		steps.Go(func() {
			r.err = step(r)
			<-slots
		})
	}
	steps.Wait()
}
