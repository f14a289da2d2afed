package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/watch"
	watchtools "k8s.io/client-go/tools/watch"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/store"
)

func newHost(target *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "host",
		Short:   "Act on one Host",
		Long:    "Act on one Host. Each command only edits the Host object, so kubectl can do the same.",
		Example: "  hostlease-coordinator host cordon worker-0 --namespace fleet",
		RunE:    func(*cobra.Command, []string) error { return errors.New("name one of: cordon, uncordon, clean, power") },
	}
	cmd.AddCommand(
		newCordon(target, "cordon", "Keep a host from taking a Machine; it keeps the one it has", true),
		newCordon(target, "uncordon", "Let a cordoned host take Machines again", false),
		newClean(target), newPower(target),
	)
	return cmd
}

func newCordon(target *cluster, verb, short string, cordoned bool) *cobra.Command {
	return hostCommand(target, verb, short, func(ctx context.Context, h hostClient) (string, error) {
		_, err := h.edit(ctx, func(host *v1alpha1.Host) error {
			host.Spec.Cordoned = cordoned
			return nil
		})
		return verb + "ed", err
	})
}

// hostCommand makes "host PATH NAME". What act returns is printed after the name.
func hostCommand(target *cluster, path, short string, act func(context.Context, hostClient) (string, error)) *cobra.Command {
	verb := path[strings.LastIndex(path, " ")+1:]
	return &cobra.Command{
		Use: verb + " NAME", Short: short,
		Example: "  hostlease-coordinator host " + path + " worker-0 --namespace fleet",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one Host")
			}
			return nil
		},
		ValidArgsFunction: func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			return hostNames(cmd.Context(), target, args), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkHostName(args[0]); err != nil {
				return err
			}
			h, err := newHostClient(target, args[0])
			if err != nil {
				return err
			}
			result, err := act(cmd.Context(), h)
			if err == nil {
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "Host %s %s\n", h.key.Name, result)
			}
			return failed(err)
		},
	}
}

func checkHostName(name string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("%.300q cannot be a Host's name: use at most 253 lower-case letters, digits, '-' and '.', with a letter or digit at each end", name)
	}
	return nil
}

func hostNames(ctx context.Context, target *cluster, given []string) []string {
	var hosts v1alpha1.HostList
	h, err := newHostClient(target, "")
	if len(given) > 0 || err != nil || h.List(ctx, &hosts, client.InNamespace(h.key.Namespace)) != nil {
		return nil
	}
	var names []string
	for _, host := range hosts.Items {
		names = append(names, host.Name)
	}
	return names
}

// hostClient acts on one Host.
type hostClient struct {
	client.WithWatch
	key client.ObjectKey
}

func newHostClient(target *cluster, name string) (hostClient, error) {
	c, namespace, err := target.connect()
	return hostClient{c, client.ObjectKey{Namespace: namespace, Name: name}}, err
}

// edit changes the Host as it is now.
func (h hostClient) edit(ctx context.Context, change func(*v1alpha1.Host) error) (host *v1alpha1.Host, err error) {
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		host = &v1alpha1.Host{}
		if err := h.Get(ctx, h.key, host); err != nil {
			return err
		}
		patch := client.MergeFromWithOptions(host.DeepCopy(), client.MergeFromWithOptimisticLock{})
		if err := change(host); err != nil {
			return err
		}
		return h.Patch(ctx, host, patch)
	})
	if store.Absent(err) {
		return nil, fmt.Errorf("there is no Host %s in namespace %s; see 'kubectl get hosts.hostlease.io -A', and pass --namespace", h.key.Name, h.key.Namespace)
	}
	return host, err
}

// watch follows the Host until done, and returns it as it was last seen. An error
// only ends the wait early: what was written stands.
func (h hostClient) watch(ctx context.Context, host *v1alpha1.Host, wait time.Duration, done func(*v1alpha1.Host) bool) *v1alpha1.Host {
	if done(host) {
		return host
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	changes, err := h.Watch(ctx, &v1alpha1.HostList{}, client.InNamespace(host.Namespace), client.MatchingFields{"metadata.name": host.Name},
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: host.ResourceVersion}})
	if err != nil {
		return host
	}
	_, _ = watchtools.UntilWithoutRetry(ctx, changes, func(e watch.Event) (bool, error) {
		if seen, ok := e.Object.(*v1alpha1.Host); ok {
			host = seen
		}
		return done(host), nil
	})
	return host
}
