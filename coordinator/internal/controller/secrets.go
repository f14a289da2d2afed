package controller

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/internal/bootstrap"
	"github.com/hostlease/hostlease/coordinator/internal/pki"
	"github.com/hostlease/hostlease/coordinator/internal/store"
)

func newSecretStore(c client.WithWatch, namespace string) *store.Store[corev1.Secret, *corev1.Secret] {
	return store.New(store.Config[*corev1.Secret]{
		Client: c, Namespace: namespace, List: &corev1.SecretList{},
		Trim: func(s *corev1.Secret) {
			if pki.IsSecret(s.Name) {
				return
			}
			s.Annotations = nil // kubectl keeps a copy of the data there
			maps.DeleteFunc(s.Data, func(k string, _ []byte) bool { return !slices.Contains(bootstrap.Keys, k) })
		},
	})
}

func (c *Controller) secretChanged(before, after *corev1.Secret) {
	name := cmp.Or(after, before).Name
	if c.kubeconfigChanged(name); pki.IsSecret(name) {
		c.authorityChanged(after)
	}
	for _, a := range c.adapters {
		for _, m := range a.Using(name) {
			c.machineChanged(m)
		}
	}
}
