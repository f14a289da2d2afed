package join

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/retry"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/pki"
	"github.com/hostlease/hostlease/coordinator/internal/store"
	"github.com/hostlease/hostlease/lease"
)

// Fleet is what a coordinator has heard, which may lag.
type Fleet interface {
	Hosts() []*v1alpha1.Host
	// KeysOf returns the keys that knock under a name, which need not have a Host.
	KeysOf(host string) []v1alpha1.PendingKey
}

// Service answers the servers that come to the gate's door.
type Service struct {
	ledger *ledger
	quota  *quota
	fleet  func() Fleet
}

// NewService makes no Pending Host while maxPending of the fleet's wait.
func NewService(tokens Tokens, maxPending int, fleet func() Fleet) *Service {
	return &Service{&ledger{Tokens: tokens, waiting: map[string][]entry{}}, newQuota(maxPending), fleet}
}

// Join is a gate.JoinFunc.
func (s *Service) Join(ctx context.Context, trust *pki.Trust, r lease.JoinRequest, address string) lease.JoinAnswer {
	answer, err := s.join(ctx, trust, r, address)
	if refusal, ok := errors.AsType[lease.Refusal](err); ok {
		return lease.JoinAnswer{Refused: string(refusal)}
	}
	if unknown, ok := errors.AsType[unknownToken](err); ok {
		return lease.JoinAnswer{Refused: unknown.Error(), UnknownToken: true}
	}
	if err != nil {
		slog.Warn("a server cannot join yet", "host", r.Host, "address", address, "error", err)
		return lease.JoinAnswer{Later: "the coordinator cannot use the Kubernetes API; its log says why"}
	}
	slog.Info("a server has joined", "host", r.Host, "token", r.TokenID, "address", address, "approved", answer.Approved)
	return answer
}

func (s *Service) join(ctx context.Context, trust *pki.Trust, r lease.JoinRequest, address string) (none lease.JoinAnswer, _ error) {
	key, err := pki.ParseHostKey(r.CSR)
	if err != nil || !lease.IsTokenID(r.TokenID) || len(validation.IsDNS1123Subdomain(r.Host)) > 0 {
		return none, refuse("the request has no valid key, token or name; use 'hostlease-agent join'")
	}
	// The token comes first, so that a stranger learns nothing of Hosts.
	var id pki.Identity
	a := applicant{authority: trust.ID}
	if err := s.ledger.apply(ctx, r.TokenID, func(token *record, revoked pki.Revocations) error {
		id, a.terms, a.revoked = revoked.EnrolmentOf(r.Host, key), token.Terms, revoked
		return token.check(r, useOf(id), time.Now())
	}); err != nil {
		return none, err
	}
	a.joined = joined{Version: version, Token: r.TokenID, PendingKey: v1alpha1.PendingKey{Fingerprint: key.Fingerprint, EnrollmentID: id.Enrolment, Address: address, Identity: v1alpha1.Identity(r.Server)}}
	certificate, err := trust.SignHost(id, key)
	if err != nil {
		return none, err
	}
	host, err := s.storeHost(ctx, r, a, useOf(id))
	if err != nil {
		return none, err
	}
	return lease.JoinAnswer{CA: trust.PEM, Certificate: certificate, URLs: trust.GateURLs, Namespace: host.Namespace, Approved: host.Spec.EnrollmentID != ""}, nil
}

// storeHost takes the use just before it writes, and gives it back if that write surely failed.
func (s *Service) storeHost(ctx context.Context, r lease.JoinRequest, a applicant, use string) (host *v1alpha1.Host, _ error) {
	taken := false
	take := func(token *record, revoked pki.Revocations) error {
		// These were read after the Host, so they have any retirement that removed it.
		if revoked.Covers(pki.Identity{Host: r.Host, Enrolment: a.EnrollmentID}) {
			return errors.New("the name has just been retired")
		}
		err := token.check(r, use, time.Now())
		if err == nil && !slices.Contains(token.Joins, use) {
			token.Joins, taken = append(token.Joins, use), true
		}
		return err
	}
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err := retry.OnError(conflictBackoff, raced, func() error {
		host = &v1alpha1.Host{ObjectMeta: metav1.ObjectMeta{Namespace: s.ledger.Namespace, Name: r.Host}}
		return store.CreateOrPatch(ctx, s.ledger.Client, host, func(h *v1alpha1.Host) error {
			a.knocking = s.fleet().KeysOf(r.Host)
			if err := a.claim(h); err != nil {
				return err
			}
			if isNew(h) && isPending(h) && !s.quota.reserve(use, r.Host, s.fleet().Hosts) {
				return refuse("%d Hosts that joined wait for approval, which is the coordinator's --max-pending-hosts; approve or delete some, and join again", s.quota.limit)
			}
			return s.ledger.apply(ctx, r.TokenID, take)
		})
	})
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		err = refuse("the API server refuses the coordinator: %v; apply this release's manifests, and check the namespace's quotas and policies", err)
	}
	if _, final := errors.AsType[lease.Refusal](err); final {
		if s.quota.release(use); taken {
			s.giveBack(ctx, r.TokenID, use)
		}
	}
	return host, err
}

func (s *Service) giveBack(ctx context.Context, id, use string) {
	if err := s.ledger.apply(ctx, id, func(token *record, _ pki.Revocations) error {
		token.Joins = slices.DeleteFunc(token.Joins, func(other string) bool { return other == use })
		return nil
	}); err != nil {
		slog.Warn("a failed join has cost its token a use", "token", id, "error", err)
	}
}
