package controller

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/bootstrap"
	"github.com/hostlease/hostlease/coordinator/internal/decide/entries"
	"github.com/hostlease/hostlease/coordinator/internal/logs"
	"github.com/hostlease/hostlease/coordinator/internal/node"
	"github.com/hostlease/hostlease/coordinator/internal/pki"
	"github.com/hostlease/hostlease/coordinator/internal/store"
)

// secrets has a namespace's bootstrap data and kubeconfigs.
type secrets interface {
	start(ctx context.Context, changed func(name string)) error
	Get(name string) *corev1.Secret
	// load makes sure, if the Secret is needed, that Get has it. It may block.
	load(name string, needed bool)
}

// ownKeys are what is kept of a Secret beside the Hosts.
var ownKeys = slices.Concat(bootstrap.Keys, entries.Keys)

func trimSecret(s *corev1.Secret, keys []string) {
	s.Annotations, s.ManagedFields = nil, nil // kubectl keeps a copy of the data there
	maps.DeleteFunc(s.Data, func(k string, _ []byte) bool { return !slices.Contains(keys, k) })
}

// ownSecrets watches the coordinator's namespace, which also has the CA.
type ownSecrets struct {
	*store.Store[corev1.Secret, *corev1.Secret]
}

func newOwnSecrets(c client.WithWatch, namespace string) ownSecrets {
	return ownSecrets{store.New(store.Config[*corev1.Secret]{
		Client: c, Namespace: namespace, List: &corev1.SecretList{},
		Trim: func(s *corev1.Secret) {
			if !pki.IsSecret(s.Name) {
				trimSecret(s, ownKeys)
			}
		},
	})}
}

func (s ownSecrets) start(ctx context.Context, changed func(string)) error {
	return s.Start(ctx, func(before, after *corev1.Secret) { changed(cmp.Or(after, before).Name) })
}

func (ownSecrets) load(string, bool) {}

// teamSecrets watches only names and versions. It reads a Secret once that is needed, and drops it after.
type teamSecrets struct {
	client client.Reader
	needed func(name string) bool
	names  *store.Store[metav1.PartialObjectMetadata, *metav1.PartialObjectMetadata]
	// watching bounds the reads.
	watching context.Context

	// loading keeps an older version from overwriting a newer one.
	loading sync.Mutex
	loaded  sync.Map
}

func newTeamSecrets(c client.WithWatch, namespace string, needed func(string) bool) *teamSecrets {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("SecretList"))
	return &teamSecrets{client: c, needed: needed, names: store.New(store.Config[*metav1.PartialObjectMetadata]{
		Client: c, Namespace: namespace, List: list,
		Trim: func(o *metav1.PartialObjectMetadata) { o.Annotations, o.Labels = nil, nil },
	})}
}

func (s *teamSecrets) start(ctx context.Context, changed func(string)) error {
	s.watching = ctx
	go wait.UntilWithContext(ctx, func(context.Context) {
		for name := range s.loaded.Range {
			s.drop(name.(string))
		}
	}, discoveryInterval)
	return s.names.Start(ctx, func(before, after *metav1.PartialObjectMetadata) {
		name := cmp.Or(after, before).Name
		s.load(name, s.Get(name) != nil || s.needed(name))
		changed(name)
	})
}

func (s *teamSecrets) Get(name string) *corev1.Secret {
	entry, _ := s.loaded.Load(name)
	secret, _ := entry.(*corev1.Secret)
	return secret
}

func (s *teamSecrets) drop(name string) {
	s.loading.Lock()
	defer s.loading.Unlock()
	if !s.needed(name) {
		s.loaded.Delete(name)
	}
}

func (s *teamSecrets) load(name string, needed bool) {
	if !needed {
		return
	}
	s.loading.Lock()
	defer s.loading.Unlock()
	// It ends only with the watch.
	_ = wait.PollUntilContextCancel(s.watching, firstRetry, true, func(ctx context.Context) (bool, error) {
		current, have := s.names.Get(name), s.Get(name)
		if current == nil {
			s.loaded.Delete(name)
		}
		if current == nil || have != nil && have.ResourceVersion == current.ResourceVersion {
			return true, nil
		}
		ctx, cancel := context.WithTimeout(ctx, passTimeout)
		defer cancel()
		secret := &corev1.Secret{}
		err := s.client.Get(ctx, client.ObjectKeyFromObject(current), secret)
		if trimSecret(secret, bootstrap.Keys); err == nil {
			s.loaded.Store(name, secret)
		} else if !store.Absent(err) && s.watching.Err() == nil {
			slog.Error("cannot read a Secret; will try again", "namespace", current.Namespace, "name", name, "error", err)
		}
		return client.IgnoreNotFound(err) == nil, nil
	})
}

func (c *namespace) wantsBootstrap(m *binding.Machine) bool {
	return m.Secret != "" && !m.Deleting && !m.Provisioned() && (c.granted() || m.Host != "" && c.entitled())
}

// needs says that a Secret has bootstrap data that is still to be sent, or leads to Nodes of ours.
func (c *namespace) needs(secret string) bool {
	if cluster, ok := strings.CutSuffix(secret, node.KubeconfigSuffix); ok && c.entitled() && c.hasNodesIn(cluster) {
		return true
	}
	return slices.ContainsFunc(c.clusterAPI.Using(secret), c.wantsBootstrap)
}

// hasNodesIn counts those that are still to come. The cheapest test is first.
func (c *namespace) hasNodesIn(cluster string) bool {
	bound := func(h *v1alpha1.Host) bool { return h.Spec.Binding != nil && h.Spec.Binding.Cluster == cluster }
	served := func(m *binding.Machine) bool { return c.granted() || m.Host != "" }
	return c.granted() && c.clusterAPI.Ours(cluster) || slices.ContainsFunc(c.loop.HeldBy(c.name), bound) || slices.ContainsFunc(c.clusterAPI.InCluster(cluster), served)
}

func (c *namespace) secretChanged(name string) {
	if cluster, ok := strings.CutSuffix(name, node.KubeconfigSuffix); ok {
		c.clusterChanged(cluster)
	}
	if c.isOwn() && pki.IsSecret(name) {
		c.authorityChanged(c.secrets.Get(name))
	}
	if c.isOwn() {
		c.loop.SecretChanged(name)
	}
	if logs.IsRequest(name) && (c.isOwn() || c.entitled()) {
		c.logs.RequestChanged(client.ObjectKey{Namespace: c.name, Name: name})
	}
	for _, a := range c.adapters {
		for _, m := range a.Using(name) {
			c.machineChanged(m)
		}
	}
}
