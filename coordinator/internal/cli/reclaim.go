package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

type reclaimOptions struct {
	confirmation
	batch
	from   string
	dryRun bool
	wait   time.Duration
}

func newReclaim(target *Cluster) *cobra.Command {
	var o reclaimOptions
	o.batch = batch{act: o.reclaim, choose: o.held}
	cmd := o.command(target, "reclaim", "Return the hosts of a deleted namespace to the pool")
	cmd.Use = "reclaim --from NAMESPACE [NAME... | -l SELECTOR]"
	cmd.Long = `Give the order of 'host clean' to every host that is bound to a Machine of a deleted
namespace, or keeps the data of one of its pools. That data is wiped. Names or a
selector narrow that down.

It is refused while the namespace exists and is not being deleted. One Host's failure
stops no other, and the command can be repeated.`
	cmd.Example = "  hostlease-coordinator host reclaim --from team-a --namespace fleet --dry-run"
	cmd.Args = func(cmd *cobra.Command, names []string) error {
		if len(validation.IsDNS1123Label(o.from)) > 0 {
			return fmt.Errorf("--from must name the deleted namespace, and %.100q cannot be one", o.from)
		}
		if len(names) == 0 {
			return nil
		}
		return o.checkArgs(cmd, names)
	}
	o.addTo(cmd)
	cmd.Flags().StringVar(&o.from, "from", "", "the deleted `namespace`")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "only list and check the Hosts")
	cmd.Flags().DurationVar(&o.wait, "wait", 10*time.Second, "how long to wait for the outcomes; the orders stand either way")
	return cmd
}

// held returns the Hosts that the deleted namespace holds.
func (o *reclaimOptions) held(cmd *cobra.Command, c apiClient, given []string) (names []string, _ error) {
	if err := o.checkDeleted(cmd.Context(), c); err != nil || len(given) > 0 {
		return given, err
	}
	all, err := c.hosts(cmd.Context())
	if err != nil {
		return nil, err
	}
	if len(all) == 0 {
		return nil, c.noHosts()
	}
	holders := sets.New[string]()
	for _, host := range all {
		holder := binding.Holder(&host)
		if holders.Insert(holder); holder == o.from && (!o.selector.given() || o.selector.Matches(labels.Set(host.Labels))) {
			names = append(names, host.Name)
		}
	}
	switch {
	case len(names) > 0:
	case o.selector.given():
		return nil, fmt.Errorf("namespace %s holds no Host that matches %s; leave --selector out, and pass --dry-run", o.from, &o.selector)
	default:
		teams := cmp.Or(strings.Join(sets.List(holders.Delete("", c.namespace)), ", "), "none")
		cmd.PrintErrf("Namespace %s holds no Host of namespace %s. Teams that hold some: %s.\n", o.from, c.namespace, lease.Printable(teams))
	}
	return names, nil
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

func (o *reclaimOptions) reclaim(ctx context.Context, h hostClient) (string, error) {
	notHeld := "is not held by namespace " + o.from
	meant, err := h.getUnpaused(ctx)
	if err != nil {
		return "", err
	}
	if binding.Holder(meant) != o.from {
		return notHeld, nil
	}
	if err := checkClean(ctx, h.WithWatch, meant); err != nil || o.dryRun {
		return holding(meant), err
	}
	if err := o.ask(fmt.Sprintf("Host %s %s. Erase its Kubernetes data, and wipe its clean.wipeDisks?", meant.Name, holding(meant))); err != nil {
		return "", err
	}
	if err := o.checkDeleted(ctx, apiClient{h.WithWatch, h.key.Namespace}); err != nil { // the answer may have taken long
		return "", err
	}
	host, err := h.edit(ctx, func(host *v1alpha1.Host) error {
		if running := runningRequest(host); running != nil && running.Action == v1alpha1.ActionClean {
			return nil // from an earlier run
		}
		if binding.Holder(host) != o.from {
			return errReturned
		}
		return h.setRequest(ctx, v1alpha1.ActionClean, meant, host)
	})
	if errors.Is(err, errReturned) {
		return notHeld, nil
	}
	if err != nil {
		return "", err
	}
	status, err := h.outcome(ctx, host, o.wait)
	return h.describe(v1alpha1.ActionClean, status), err
}

// errReturned spares a Host that has left the namespace since it was read.
var errReturned = errors.New("the Host has returned")

// holding says how a namespace holds the Host.
func holding(h *v1alpha1.Host) string {
	if b := h.Spec.Binding; b != nil {
		return "is bound to Machine " + machineName(b)
	}
	return fmt.Sprintf("keeps the data of %q", h.Spec.LastKnown.KeptFor)
}
