package join

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/pki"
)

// joinedAnnotation, on a Host, holds a joined.
const joinedAnnotation = "hostlease.io/joined"

// joined is the key that a token has brought to a Host.
type joined struct {
	Version int    `json:"version"`
	Token   string `json:"token"`
	v1alpha1.PendingKey
	// Labels are the token's, where they wait for the key's approval.
	Labels map[string]string `json:"labels,omitempty"`
}

func joinedOf(h *v1alpha1.Host) (j joined, ok bool) {
	err := json.Unmarshal([]byte(h.Annotations[joinedAnnotation]), &j)
	return j, err == nil && j.Version == version
}

// LabelApproved gives a Host the labels that came with the key that is being approved.
func LabelApproved(h *v1alpha1.Host, fingerprint string) {
	if j, ok := joinedOf(h); ok && j.Fingerprint == fingerprint {
		addLabels(h, j.Labels)
	}
}

// addLabels changes none that the Host has.
func addLabels(h *v1alpha1.Host, labels map[string]string) {
	for key, value := range labels {
		if !metav1.HasLabel(h.ObjectMeta, key) {
			metav1.SetMetaDataLabel(&h.ObjectMeta, key, value)
		}
	}
}

// WithJoinedKey adds the key that joined to those that knock on a Host. It so
// waits for approval before its agent has ever run, as when an installer joins.
func WithJoinedKey(knocking []v1alpha1.PendingKey, h *v1alpha1.Host, revoked pki.Revocations) []v1alpha1.PendingKey {
	j, ok := joinedOf(h)
	if !ok || !mayWait(j.PendingKey, h, revoked) ||
		slices.ContainsFunc(knocking, func(k v1alpha1.PendingKey) bool { return k.Fingerprint == j.Fingerprint }) {
		return knocking
	}
	return append(slices.Clip(knocking), j.PendingKey)
}

func mayWait(k v1alpha1.PendingKey, h *v1alpha1.Host, revoked pki.Revocations) bool {
	return revoked.MayKnock(pki.Identity{Host: h.Name, Enrolment: k.EnrollmentID}, k.Fingerprint)
}

func isPending(h *v1alpha1.Host) bool {
	return h.Spec.EnrollmentID == "" && metav1.HasAnnotation(h.ObjectMeta, joinedAnnotation)
}

// applicant is a server whose token counts.
type applicant struct {
	joined
	terms   Terms
	revoked pki.Revocations
	// knocking are the keys that the gates hear under the name.
	knocking []v1alpha1.PendingKey
	// authority is the ID of the CA that signs its key.
	authority string
}

// checkName returns nil if the Host, which may be yet to be created, is free for this server.
func (a applicant) checkName(h *v1alpha1.Host) error {
	const otherName = "pass another --name"
	keys := WithJoinedKey(slices.Concat(h.Status.PendingKeys, a.knocking), h, a.revoked)
	other := slices.IndexFunc(keys, func(k v1alpha1.PendingKey) bool { return k.Fingerprint != a.Fingerprint && mayWait(k, h, a.revoked) })
	switch {
	case h.DeletionTimestamp != nil:
		return refuse("the name %s is taken by a Host that is being deleted; wait for that to end, or %s", h.Name, otherName)
	case h.Spec.EnrollmentID == a.EnrollmentID:
		return nil
	case h.Spec.EnrollmentID != "" || metav1.HasAnnotation(h.ObjectMeta, v1alpha1.InvitedAnnotation):
		return refuse("the name %s is taken by a Host that is enrolled already, and a token never takes one over; %s. "+
			"If this server replaces that one, first run 'hostlease-coordinator host retire %[1]s --namespace %[3]s'", h.Name, otherName, h.Namespace)
	case other >= 0 && isNew(h):
		return refuse("the name %s is taken by a server whose Host was deleted, with the key %s from %s; %s. "+
			"If this server replaces that one, stop that agent, and join again in a minute", h.Name, keys[other].Fingerprint, keys[other].Address, otherName)
	case other >= 0:
		return refuse("the name %s is taken by a server that waits for approval, with the key %s from %s; %s. "+
			"If this server replaces that one, first run 'hostlease-coordinator host retire %[1]s --force --namespace %[5]s'", h.Name, keys[other].Fingerprint, keys[other].Address, otherName, h.Namespace)
	}
	return nil
}

// claim gives the Host to this server. The token's terms hold at once only under an unused name. A Host
// that was declared ahead, or pruned, may have a Machine or be believed as a fencer, and labels decide what it gets.
func (a applicant) claim(h *v1alpha1.Host) error {
	if err := a.checkName(h); err != nil || h.Spec.EnrollmentID != "" {
		return err
	}
	unused := isNew(h) && !a.revoked.Taken(h.Name)
	if unused {
		addLabels(h, a.terms.Labels)
	} else {
		a.Labels = a.terms.Labels
	}
	text, err := json.Marshal(a.joined)
	metav1.SetMetaDataAnnotation(&h.ObjectMeta, joinedAnnotation, string(text))
	metav1.SetMetaDataLabel(&h.ObjectMeta, v1alpha1.MoveLabel, "")
	if a.terms.AutoApprove && unused {
		metav1.SetMetaDataAnnotation(&h.ObjectMeta, v1alpha1.AuthorityAnnotation, a.authority)
		h.Spec.EnrollmentID = a.EnrollmentID
		h.Spec.Revise()
	}
	return err
}

func isNew(h *v1alpha1.Host) bool { return h.ResourceVersion == "" }
