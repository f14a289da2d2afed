// Package join lets servers in by token.
//
// A token is a Secret that holds only a hash of what the server presents. Its
// uses are counted there before a Host is written, so they hold with any number
// of coordinators. A join that is repeated with the same key counts once.
package join

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/internal/pki"
	"github.com/hostlease/hostlease/coordinator/internal/store"
	"github.com/hostlease/hostlease/lease"
)

// MaxUses keeps a token's Secret small.
const MaxUses = 10000

const (
	secretPrefix                   = "hostlease-token-"
	secretType   corev1.SecretType = "hostlease.io/join-token"
	recordKey                      = "token.json"
	version                        = 1

	createAnother = "create another with 'hostlease-coordinator token create'"
)

// conflictBackoff suits a Secret that several coordinators write all the time.
var conflictBackoff = wait.Backoff{Steps: 30, Duration: 10 * time.Millisecond, Factor: 1.1, Jitter: 2}

// Terms are what a token allows.
type Terms struct {
	Expires     time.Time         `json:"expires"`
	Uses        int               `json:"uses"`
	Labels      map[string]string `json:"labels,omitempty"`
	AutoApprove bool              `json:"autoApprove"`
}

// record is a token as it is stored.
type record struct {
	Version    int    `json:"version"`
	SecretHash []byte `json:"secretHash"`
	Terms
	Revoked bool `json:"revoked,omitempty"`
	// UID is its Secret's. A copy has another, and may lack a revocation or uses.
	UID    types.UID `json:"uid,omitempty"`
	copied bool
	// Joins has one entry for each use, from useOf.
	Joins []string `json:"joins,omitempty"`
}

// State says whether a token lets one more server in.
type State string

// The states. An Unreadable token's Secret is damaged, or from a newer release.
const (
	Valid      State = "Valid"
	UsedUp     State = "UsedUp"
	Expired    State = "Expired"
	Revoked    State = "Revoked"
	Restored   State = "Restored"
	Unreadable State = "Unreadable"
)

func (r *record) state(now time.Time) State {
	switch {
	case r.Revoked:
		return Revoked
	case r.copied:
		return Restored
	case !now.Before(r.Expires):
		return Expired
	case len(r.Joins) >= r.Uses:
		return UsedUp
	}
	return Valid
}

func refuse(format string, args ...any) error { return lease.Refusal(fmt.Sprintf(format, args...)) }

// unknownToken, an ID, is also the answer to a wrong secret, which so learns nothing.
type unknownToken string

func (id unknownToken) Error() string {
	return "the gate knows no token " + string(id) + "; it was deleted, or is not in a restored backup, so " + createAnother
}

// check returns nil if the token counts for this use, as it does for one that it has had.
func (r *record) check(request lease.JoinRequest, use string, now time.Time) error {
	id, hash := request.TokenID, sha256.Sum256(request.Secret)
	switch state := r.state(now); {
	case subtle.ConstantTimeCompare(hash[:], r.SecretHash) != 1:
		return unknownToken(id)
	case state == Revoked:
		return refuse("token %s is revoked; %s", id, createAnother)
	case state == Restored:
		return refuse("token %s comes from a backup or a move, and may have been revoked since; %s", id, createAnother)
	case state == Expired:
		return refuse("token %s expired at %s; %s", id, r.Expires.UTC().Format(time.RFC3339), createAnother)
	case state == UsedUp && !slices.Contains(r.Joins, use):
		return refuse("token %s is used up, with %d of %d uses taken; %s", id, len(r.Joins), r.Uses, createAnother)
	}
	return nil
}

// useOf has 96 bits, so that no second name can be found to share a use.
func useOf(id pki.Identity) string {
	sum := sha256.Sum256([]byte(id.Host + "/" + id.Enrolment))
	return hex.EncodeToString(sum[:12])
}

func readRecord(s *corev1.Secret) (*record, error) {
	r := &record{}
	switch err := json.Unmarshal(s.Data[recordKey], r); {
	case r.Version > version:
		return nil, refuse("a newer release wrote Secret %s; use that release", s.Name)
	case err != nil || r.Version < 1 || s.Type != secretType:
		return nil, refuse("Secret %s is damaged; delete it, and %s", s.Name, createAnother)
	}
	r.copied = r.UID != s.UID
	return r, nil
}

// storeIn makes a revocation final, so that no backup can be applied over it.
func (r *record) storeIn(s *corev1.Secret) (err error) {
	if stored, err := readRecord(s); err == nil && stored.Revoked {
		return nil
	}
	if r.Revoked {
		s.Immutable = new(true)
	}
	s.Data[recordKey], err = json.Marshal(r)
	return err
}

// Tokens are those of one namespace.
type Tokens struct {
	Client    client.Client
	Namespace string
}

// edit may call change several times, each on the record as it is stored.
func (t Tokens) edit(ctx context.Context, id string, change func(*record) error) error {
	key := client.ObjectKey{Namespace: t.Namespace, Name: secretPrefix + id}
	_, err := store.Edit(ctx, t.Client, conflictBackoff, key, &corev1.Secret{}, func(s *corev1.Secret) error {
		r, err := readRecord(s)
		if err != nil {
			return err
		}
		if err := change(r); err != nil {
			return err
		}
		return r.storeIn(s)
	})
	return err
}

// Create stores a new token. Its secret cannot be had again.
func (t Tokens) Create(ctx context.Context, terms Terms) (lease.Token, error) {
	const needsGate = "check --namespace, and start the coordinator first. One that runs with --insecure-etcd has no gate, and so takes no tokens"
	ca, err := pki.Load(ctx, t.Client, t.Namespace, nil)
	switch {
	case errors.Is(err, pki.ErrMissing):
		return lease.Token{}, fmt.Errorf("%w; %s", err, needsGate)
	case err != nil:
		return lease.Token{}, err
	case len(ca.Gate.URLs()) == 0:
		return lease.Token{}, fmt.Errorf("no coordinator has said in Secret %s/%s where its gate is; %s", t.Namespace, pki.SecretName, needsGate)
	}
	var id [5]byte
	_, _ = rand.Read(id[:]) // it never fails
	token := lease.Token{ID: hex.EncodeToString(id[:]), Pin: ca.Pin(), URLs: ca.Gate.URLs()}
	_, _ = rand.Read(token.Secret[:])
	hash := sha256.Sum256(token.Secret[:])
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: t.Namespace, Name: secretPrefix + token.ID},
		Type:       secretType, Data: map[string][]byte{},
	}
	if err := (&record{Version: version, SecretHash: hash[:], Terms: terms}).storeIn(secret); err != nil {
		return lease.Token{}, err
	}
	if err := t.Client.Create(ctx, secret); err != nil {
		return lease.Token{}, err
	}
	return token, t.edit(ctx, token.ID, func(r *record) error {
		r.UID = secret.UID
		return nil
	})
}

// Revoke keeps the Secret, so that a server can be told why it is refused.
func (t Tokens) Revoke(ctx context.Context, id string) error {
	err := t.edit(ctx, id, func(r *record) error {
		r.Revoked = true
		return nil
	})
	if store.Absent(err) {
		return fmt.Errorf("there is no token %s in namespace %s; see 'token list', and check --namespace", id, t.Namespace)
	}
	return err
}

// Summary is all that an operator may see of a token.
type Summary struct {
	ID    string `json:"id"`
	State State  `json:"state"`
	Used  int    `json:"used"`
	Terms
}

// List returns the oldest first.
func (t Tokens) List(ctx context.Context) ([]Summary, error) {
	var secrets corev1.SecretList
	if err := t.Client.List(ctx, &secrets, client.InNamespace(t.Namespace), client.MatchingFields{"type": string(secretType)}); err != nil {
		return nil, err
	}
	slices.SortStableFunc(secrets.Items, func(a, b corev1.Secret) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	list := []Summary{}
	for _, s := range secrets.Items {
		summary := Summary{ID: strings.TrimPrefix(s.Name, secretPrefix), State: Unreadable}
		if r, err := readRecord(&s); err == nil {
			summary = Summary{summary.ID, r.state(time.Now()), len(r.Joins), r.Terms}
		}
		list = append(list, summary)
	}
	return list, nil
}
