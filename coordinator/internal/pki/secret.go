package pki

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

const (
	// SecretName names the Secret in each namespace.
	SecretName = "hostlease-ca"
	// urlsAnnotation is how a coordinator tells enroll where its gate is.
	urlsAnnotation = "hostlease.io/gate-urls"
	// namesAnnotation keeps the gate's earlier names in its certificate, for the
	// hosts that were enrolled with them.
	namesAnnotation = "hostlease.io/gate-names"
	maxNames        = 64
)

// Stored is the Authority in its Secret.
type Stored struct {
	*Authority
	client client.Client
	secret *corev1.Secret
}

// Load reads the namespace's Authority. It makes one if there is none, unless a
// Host depends on the old one: a new Authority would lock that host out. A nil
// depends makes none.
func Load(ctx context.Context, c client.Client, namespace string, depends func(v1alpha1.Host) bool) (Stored, error) {
	s := Stored{client: c, secret: &corev1.Secret{}}
	key := client.ObjectKey{Namespace: namespace, Name: SecretName}
	err := c.Get(ctx, key, s.secret)
	if apierrors.IsNotFound(err) && depends != nil {
		// Whoever made the Secret meanwhile may have made Hosts too.
		if err = create(ctx, c, key, depends); c.Get(ctx, key, s.secret) == nil {
			err = nil
		}
	}
	if err != nil {
		return s, err
	}
	if s.Authority, err = parseAuthority(Pair{s.secret.Data[corev1.TLSCertKey], s.secret.Data[corev1.TLSPrivateKeyKey]}); err != nil {
		return s, fmt.Errorf("the CA in Secret %s cannot be used: %w; restore the Secret from a backup", key, err)
	}
	return s, nil
}

func create(ctx context.Context, c client.Client, key client.ObjectKey, depends func(v1alpha1.Host) bool) error {
	var hosts v1alpha1.HostList
	if err := c.List(ctx, &hosts, client.InNamespace(key.Namespace)); err != nil {
		return fmt.Errorf("list the Hosts: %w; check that their CRD is applied", err)
	}
	if slices.ContainsFunc(hosts.Items, depends) {
		return fmt.Errorf("the CA's Secret %s is missing while Hosts exist, and a new CA would lock them out; restore it from a backup. "+
			"If there is none, or they were never enrolled, run 'hostlease-coordinator enroll --rotate --advertise-url URL' for every Host, and install the new files", key)
	}
	pair, err := newAuthority(key.Namespace)
	if err != nil {
		return err
	}
	return c.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, Labels: map[string]string{v1alpha1.MoveLabel: ""}},
		Type:       corev1.SecretTypeTLS,
		Data:       map[string][]byte{corev1.TLSCertKey: pair.Certificate, corev1.TLSPrivateKeyKey: pair.Key},
	})
}

// GateURLs are those that a coordinator last advertised.
func (s Stored) GateURLs() []string { return strings.Fields(s.secret.Annotations[urlsAnnotation]) }

// Advertise stores the gate's URLs, and returns its names with the earlier ones.
func (s Stored) Advertise(ctx context.Context, urls, names []string) ([]string, error) {
	earlier := strings.Fields(s.secret.Annotations[namesAnnotation])
	all := slices.Concat(names, slices.DeleteFunc(slices.Clone(earlier), func(name string) bool { return slices.Contains(names, name) }))
	all = all[:min(len(all), max(len(names), maxNames))]
	if slices.Equal(urls, s.GateURLs()) && slices.Equal(all, earlier) {
		return all, nil
	}
	patch := client.MergeFrom(s.secret.DeepCopy())
	metav1.SetMetaDataAnnotation(&s.secret.ObjectMeta, urlsAnnotation, strings.Join(urls, " "))
	metav1.SetMetaDataAnnotation(&s.secret.ObjectMeta, namesAnnotation, strings.Join(all, " "))
	return all, s.client.Patch(ctx, s.secret, patch)
}
