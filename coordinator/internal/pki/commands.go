package pki

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/address"
)

// ErrMissing means that the namespace has no Authority.
var ErrMissing = errors.New("is missing")

// conflictBackoff suits a Secret that many commands write at once.
var conflictBackoff = wait.Backoff{Steps: 16, Duration: 10 * time.Millisecond, Factor: 1.4, Jitter: 1}

// Stored is the Authority as a command finds it.
type Stored struct {
	*Authority
	Revoked Revocations
	Gate    address.Book
}

// Load reads the namespace's Authority. It makes one if there is none, unless a
// Host depends on the old one: a new Authority would lock that host out. A nil
// depends makes none.
func Load(ctx context.Context, c client.Client, namespace string, depends func(*v1alpha1.Host) bool) (Stored, error) {
	all, err := readSecrets(ctx, c, namespace)
	if err == nil && all.main() == nil && len(all.byName) > 0 {
		err = fmt.Errorf("the CA's Secret %s/%s is missing, but its copy is there; start the coordinator, which puts it back. "+
			"To make a new CA instead, first delete the Secrets with the label %s", namespace, SecretName, copyLabel)
	}
	if err == nil && all.main() == nil && depends != nil {
		// Whoever made the Secret meanwhile may have made Hosts too.
		if err = all.create(ctx, depends); all.reread(ctx, SecretName) == nil && all.main() != nil {
			err = nil
		}
	}
	if err != nil {
		return Stored{}, err
	}
	main := all.main()
	if main == nil {
		return Stored{}, fmt.Errorf("the CA's Secret %s/%s %w", namespace, SecretName, ErrMissing)
	}
	return Stored{main.authority, all.revoked(), all.addresses()}, main.damage
}

func (all secrets) create(ctx context.Context, depends func(*v1alpha1.Host) bool) error {
	hosts, err := listHosts(ctx, all.client, all.namespace)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(hosts, depends) {
		return missingError(all.namespace)
	}
	authority, err := New(all.namespace)
	if err != nil {
		return err
	}
	return all.write(ctx, SecretName, contents{authority: authority, record: record{Revoked: all.revoked()}})
}

func missingError(namespace string) error {
	return fmt.Errorf("the CA's Secret %s/%s is missing while Hosts exist, and a new CA would lock them out; restore it from a backup. "+
		"If there is none, or they were never enrolled, run 'hostlease-coordinator enroll NAME... --rotate --advertise-url URL --out DIR --namespace %[1]s' "+
		"with every Host's name at once, and install the new files", namespace, SecretName)
}

func listHosts(ctx context.Context, c client.Client, namespace string) ([]*v1alpha1.Host, error) {
	var list v1alpha1.HostList
	if err := c.List(ctx, &list, client.InNamespace(namespace)); err != nil {
		return nil, fmt.Errorf("list the Hosts: %w; check that their CRD is applied", err)
	}
	hosts := make([]*v1alpha1.Host, len(list.Items))
	for i := range list.Items {
		hosts[i] = &list.Items[i]
	}
	return hosts, nil
}

// RevokeHost refuses for good the enrolment that a Host names, and the host's
// earlier ones. It may be repeated, however late: it spares those made since.
func RevokeHost(ctx context.Context, c client.Client, h *v1alpha1.Host) error {
	if h.Spec.EnrollmentID == "" {
		return nil
	}
	var r Revocations
	r.Add(Identity{h.Name, h.Spec.EnrollmentID})
	return r.Store(ctx, c, h.Namespace)
}

// RevokeUnnamed revokes the keys that may knock on a Host, which RevokeHost cannot
// know. Each call revokes all so far, so it is only for an operator's command.
func RevokeUnnamed(ctx context.Context, c client.Client, h *v1alpha1.Host) error {
	all, err := readSecrets(ctx, c, h.Namespace)
	if err != nil {
		return fmt.Errorf("read the CA's Secret: %w", err)
	}
	r, named := all.revoked(), Identity{h.Name, h.Spec.EnrollmentID}
	if named.Enrolment != "" && !r.Covers(named) {
		return nil
	}
	r.AddAll(named)
	return r.Store(ctx, c, h.Namespace)
}

// Store adds the revocations to those beside the Authority and its copies.
func (r Revocations) Store(ctx context.Context, c client.Client, namespace string) error {
	return retry.OnError(conflictBackoff, raced, func() error {
		all, err := readSecrets(ctx, c, namespace)
		if err != nil {
			return fmt.Errorf("read the CA's Secret: %w", err)
		}
		return all.writeEach(ctx, func(want *contents) { want.Revoked = want.Revoked.with(r) })
	})
}

// writeEach changes every Secret that is not damaged. It fails if there are only damaged ones.
func (all secrets) writeEach(ctx context.Context, change func(*contents)) (damage error) {
	written := false
	for name, s := range all.byName {
		if s.damage != nil {
			damage = s.damage
			continue
		}
		want := s.contents
		change(&want)
		if err := all.write(ctx, name, want); err != nil {
			return err
		}
		written = true
	}
	if written {
		return nil
	}
	return damage
}
