package enroll

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/join"
	"github.com/hostlease/hostlease/coordinator/internal/pki"
	"github.com/hostlease/hostlease/coordinator/internal/store"
)

// statusWait is how long an approval waits for the coordinator to see what it wrote.
const statusWait = 10 * time.Second

// Approval lets in the keys and the new mainboards that wait on their Hosts.
type Approval struct {
	Namespace string
	// Selector, if set, is how the Hosts were chosen. No mainboard is then approved.
	Selector labels.Selector
	// Fingerprint, if set, is the only key or mainboard to approve.
	Fingerprint string
}

func (a Approval) loadCA(ctx context.Context, c client.Client) (pki.Stored, error) {
	ca, err := pki.Load(ctx, c, a.Namespace, nil)
	if errors.Is(err, pki.ErrMissing) {
		err = fmt.Errorf("%w; check --namespace, and that its coordinator runs", err)
	}
	return ca, err
}

// Selected returns the Hosts of the Selector on which such a key waits. To find none is an error.
func (a Approval) Selected(ctx context.Context, c client.Client) (names []string, _ error) {
	ca, err := a.loadCA(ctx, c)
	if err != nil {
		return nil, err
	}
	var hosts v1alpha1.HostList
	if err := c.List(ctx, &hosts, client.InNamespace(a.Namespace), client.MatchingLabelsSelector{Selector: a.Selector}); err != nil {
		return nil, err
	}
	for _, h := range hosts.Items {
		if slices.ContainsFunc(waiting(&h, ca), a.allows) {
			names = append(names, h.Name)
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("no such key waits on any of the %d Hosts that match; see 'kubectl -n %s get hosts.hostlease.io' for those that are Pending. A new mainboard is approved only by its Host's name", len(hosts.Items), a.Namespace)
	}
	return names, nil
}

func (a Approval) allows(k v1alpha1.PendingKey) bool { return a.names(k.Fingerprint) }

func (a Approval) names(fingerprint string) bool {
	return a.Fingerprint == "" || strings.EqualFold(a.Fingerprint, fingerprint)
}

// enrolled says that the Host names an enrolment that counts.
func enrolled(h *v1alpha1.Host, ca pki.Stored) bool {
	return h.Spec.EnrollmentID != "" && !ca.Revoked.Covers(pki.Identity{Host: h.Name, Enrolment: h.Spec.EnrollmentID})
}

// waiting is status.pendingKeys, without what is outdated in it.
func waiting(h *v1alpha1.Host, ca pki.Stored) []v1alpha1.PendingKey {
	return slices.DeleteFunc(slices.Clone(h.Status.PendingKeys), func(k v1alpha1.PendingKey) bool {
		return enrolled(h, ca) || !ca.Revoked.MayKnock(pki.Identity{Host: h.Name, Enrolment: k.EnrollmentID}, k.Fingerprint)
	})
}

// Run approves what waits on one Host, and says what that was.
func (a Approval) Run(ctx context.Context, c client.Client, name string) (string, error) {
	var h v1alpha1.Host
	ca, caErr := a.loadCA(ctx, c)
	switch err := c.Get(ctx, client.ObjectKey{Namespace: a.Namespace, Name: name}, &h); {
	case len(h.Status.PendingBoards) > 0, enrolled(&h, ca) && caErr == nil: // --insecure-etcd has fencers, but no CA
		return a.approveBoard(ctx, c, &h)
	case caErr != nil:
		return "", caErr
	case apierrors.IsNotFound(err):
		return "", fmt.Errorf("there is no such Host in namespace %s; apply it, or pass --namespace", a.Namespace)
	case err != nil:
		return "", err
	}
	return a.approveKey(ctx, c, ca, &h)
}

func (a Approval) approveKey(ctx context.Context, c client.Client, ca pki.Stored, h *v1alpha1.Host) (string, error) {
	host := client.ObjectKeyFromObject(h)
	chosen, err := a.choose(h, ca)
	if err != nil {
		return "", err
	}
	result := fmt.Sprintf("approved, with the key %s from %s", chosen.Fingerprint, chosen.Address)

	// A Host names an enrolment, not a key. So the other keys of that one go first.
	var others []string
	for _, k := range waiting(h, ca) {
		if k.EnrollmentID == chosen.EnrollmentID && k.Fingerprint != chosen.Fingerprint {
			others = append(others, k.Fingerprint)
			result += fmt.Sprintf("; the key %s from %s shared its enrolment, and is revoked", k.Fingerprint, k.Address)
		}
	}
	if len(others) > 0 {
		if err := revokeKeys(ctx, c, host, others); err != nil {
			return "", err
		}
	}
	_, err = store.Edit(ctx, c, retry.DefaultBackoff, host, &v1alpha1.Host{}, func(now *v1alpha1.Host) error {
		if now.Spec.EnrollmentID != h.Spec.EnrollmentID {
			return errors.New("somebody else has just enrolled or approved it")
		}
		metav1.SetMetaDataLabel(&now.ObjectMeta, v1alpha1.MoveLabel, "")
		metav1.SetMetaDataAnnotation(&now.ObjectMeta, v1alpha1.AuthorityAnnotation, ca.ID)
		delete(now.Annotations, v1alpha1.InvitedAnnotation)
		join.LabelApproved(now, chosen.Fingerprint)
		now.Spec.EnrollmentID = chosen.EnrollmentID
		now.Spec.Revise()
		return nil
	})
	return result, err
}

func (a Approval) choose(h *v1alpha1.Host, ca pki.Stored) (none v1alpha1.PendingKey, _ error) {
	keys := waiting(h, ca)
	i := slices.IndexFunc(keys, a.allows)
	switch {
	case len(keys) == 0:
		return none, errors.New("no key waits. Try again once it is Pending; its condition AgentConnected says why it is not")
	case i < 0:
		return none, fmt.Errorf("no key with that fingerprint waits; these do:%s", listKeys(keys))
	case len(keys) > 1 && a.Fingerprint == "":
		return none, fmt.Errorf("%d keys wait; pass --fingerprint with the one that 'hostlease-agent status' shows on the server:%s", len(keys), listKeys(keys))
	case a.Fingerprint == "" && ca.Revoked.Unrecorded(pki.Identity{Host: h.Name, Enrolment: keys[i].EnrollmentID}):
		return none, fmt.Errorf("no record says whether its key was rotated out; pass --fingerprint if 'hostlease-agent status' on the server shows it:%s", listKeys(keys))
	}
	return keys[i], nil
}

// revokeKeys returns once the Host shows that the gate knows. Its watch of Hosts
// may be ahead of that of Secrets, and would let the keys in for a moment.
func revokeKeys(ctx context.Context, c client.Client, host client.ObjectKey, fingerprints []string) error {
	if err := (pki.Revocations{Keys: fingerprints}).Store(ctx, c, host.Namespace); err != nil {
		return err
	}
	err := awaitStatus(ctx, c, host, func(s v1alpha1.HostStatus) bool {
		return !slices.ContainsFunc(s.PendingKeys, func(k v1alpha1.PendingKey) bool { return slices.Contains(fingerprints, k.Fingerprint) })
	})
	if err != nil {
		return fmt.Errorf("the other keys of its enrolment are revoked, but no coordinator has seen that: %w; run the command again once one runs", err)
	}
	return nil
}

func awaitStatus(ctx context.Context, c client.Client, host client.ObjectKey, done func(v1alpha1.HostStatus) bool) error {
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, statusWait, false, func(ctx context.Context) (bool, error) {
		var h v1alpha1.Host
		err := c.Get(ctx, host, &h)
		return done(h.Status), err
	})
}

func listKeys(keys []v1alpha1.PendingKey) string {
	var list strings.Builder
	for _, k := range keys {
		fmt.Fprintf(&list, "\n  %s from %s, UUID %q, serial %q", k.Fingerprint, k.Address, k.Identity.UUID, k.Identity.Serial)
	}
	return list.String()
}
