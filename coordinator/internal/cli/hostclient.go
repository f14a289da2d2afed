package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/store"
)

// conflictBackoff outlasts a burst of the coordinator's own writes.
var conflictBackoff = wait.Backoff{Steps: 10, Duration: 10 * time.Millisecond, Factor: 2, Jitter: 0.1}

// hostClient acts on one Host.
type hostClient struct {
	client.WithWatch
	key client.ObjectKey
}

func (c apiClient) host(name string) hostClient {
	return hostClient{c, client.ObjectKey{Namespace: c.namespace, Name: name}}
}

func (c apiClient) hosts(ctx context.Context) ([]v1alpha1.Host, error) {
	var list v1alpha1.HostList
	err := c.List(ctx, &list, client.InNamespace(c.namespace))
	return list.Items, err
}

func (c apiClient) noHosts() error {
	return fmt.Errorf("namespace %s has no Host; see 'kubectl get hosts.hostlease.io -A', and pass --namespace or --context", c.namespace)
}

type noSuchHost struct{ client.ObjectKey }

func (e noSuchHost) Error() string {
	return fmt.Sprintf("there is no Host %s in namespace %s; see 'kubectl get hosts.hostlease.io -A', and pass --namespace or --context", e.Name, e.Namespace)
}

func (h hostClient) get(ctx context.Context) (*v1alpha1.Host, error) {
	host := &v1alpha1.Host{}
	err := h.Get(ctx, h.key, host)
	if store.Absent(err) {
		err = noSuchHost{h.key}
	}
	return host, err
}

// getUnpaused returns the Host, unless an order for it would wait.
func (h hostClient) getUnpaused(ctx context.Context) (*v1alpha1.Host, error) {
	host, err := h.get(ctx)
	if err == nil {
		err = checkUnpaused(host)
	}
	return host, err
}

func checkUnpaused(h *v1alpha1.Host) error {
	if binding.Paused(h) {
		return fmt.Errorf("refused: Host %s is paused or uninstalled, so the order would wait; take that back first", h.Name)
	}
	return nil
}

// sameTenant keeps an order from a Machine that came while the operator was asked.
func sameTenant(meant, now *v1alpha1.Host) error {
	if now.UID != meant.UID || now.Spec.Binding != nil && (meant.Spec.Binding == nil || meant.Spec.Binding.ID != now.Spec.Binding.ID) {
		return fmt.Errorf("refused: Host %s has just been made anew or got a Machine; look at it, and ask again", now.Name)
	}
	return nil
}

// edit changes the Host as it is now.
func (h hostClient) edit(ctx context.Context, change func(*v1alpha1.Host) error) (*v1alpha1.Host, error) {
	host, err := store.Edit(ctx, h, conflictBackoff, h.key, &v1alpha1.Host{}, change)
	if store.Absent(err) {
		err = noSuchHost{h.key}
	}
	return host, err
}

// watch follows the Host until done, and returns it as it was last seen, or nil if it
// went. It outlasts a restart of the API server, and --request-timeout.
func (h hostClient) watch(ctx context.Context, host *v1alpha1.Host, limit time.Duration, done func(*v1alpha1.Host) bool) *v1alpha1.Host {
	if done(host) {
		return host
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	uid := host.UID
	see := func(e watch.Event) (bool, error) {
		seen, ok := e.Object.(*v1alpha1.Host)
		switch {
		case e.Type == watch.Deleted, ok && seen.UID != uid:
			host = nil
			return true, nil
		case ok:
			host = seen
		}
		return ok && done(host), nil
	}
	crewOf(ctx).idle(func() {
		_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
			changes, err := h.Watch(ctx, &v1alpha1.HostList{}, client.InNamespace(h.key.Namespace), client.MatchingFields{"metadata.name": h.key.Name},
				&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: host.ResourceVersion}})
			if err == nil {
				_, err = watchtools.UntilWithoutRetry(ctx, changes, see)
			}
			if err == nil {
				return true, nil
			}
			switch now, err := h.get(ctx); {
			case errors.As(err, &noSuchHost{}):
				return see(watch.Event{Type: watch.Deleted})
			case err == nil:
				return see(watch.Event{Object: now})
			}
			return false, nil
		})
	})
	return host
}
