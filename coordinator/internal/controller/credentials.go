package controller

import (
	"context"
	"errors"
	"log/slog"

	corev1 "k8s.io/api/core/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/power"
	"github.com/hostlease/hostlease/coordinator/internal/gate"
	"github.com/hostlease/hostlease/coordinator/internal/install"
	"github.com/hostlease/hostlease/coordinator/internal/join"
	"github.com/hostlease/hostlease/coordinator/internal/pki"
	"github.com/hostlease/hostlease/lease"
)

// Enrolment returns a Host's enrolment ID, which may be empty.
func (c *Controller) Enrolment(host string) (id string, hostExists bool) {
	if h := c.hosts.Get(host); h != nil {
		return h.Spec.EnrollmentID, true
	}
	return "", false
}

// AdmitsBoard says whether an agent with the Host's key may run on that server.
func (c *Controller) AdmitsBoard(host string, s lease.Server, isNew bool) bool {
	h := c.hosts.Get(host)
	return h != nil && power.AdmitsBoard(h, s, isNew)
}

func identityOf(h *v1alpha1.Host) pki.Identity {
	return pki.Identity{Host: h.Name, Enrolment: h.Spec.EnrollmentID}
}

func (c *Controller) authorityChanged(s *corev1.Secret) {
	if c.config.Keeper != nil {
		c.config.Keeper.Notice(s)
	}
}

// gateIO implements [reconcile.Gate].
type gateIO struct{ *Controller }

func (c gateIO) Admission(h *v1alpha1.Host) binding.Admission {
	if c.config.Keeper == nil {
		return binding.Admission{}
	}
	trust, named := c.config.Keeper.Trust(), identityOf(h)
	a := binding.Admission{Authority: trust.ID, Unenrolled: named.Enrolment == "", Revoked: trust.Revoked.Covers(named), ForeignCA: trust.Foreign(h), Outnumbered: trust.Outnumbered(h)}
	a.Refusals = c.mirror.Refusals(h.Name)
	if req := h.Spec.Request; req != nil && req.Install != nil {
		a.ImageKey = trust.ImageSecret(h.UID).Key()
	}
	if !trust.Open(named) {
		for _, k := range a.Refusals {
			if s := k.Server.Server(); k.Cause == lease.NewBoard && !power.AdmitsBoard(h, s, true) {
				b := power.BoardOf(h, s)
				b.Address = k.Address
				a.Boards = append(a.Boards, b)
			}
		}
		return a
	}
	for _, k := range c.mirror.Knocks(h.Name) {
		if len(a.Pending) < gate.MaxKnocks && trust.Revoked.MayKnock(pki.Identity{Host: h.Name, Enrolment: k.Enrolment}, k.Fingerprint) {
			a.Pending = append(a.Pending, keyOf(k))
		}
	}
	a.Pending = join.WithJoinedKey(a.Pending, h, trust.Revoked)
	return a
}

func (c gateIO) Inform(ctx context.Context, h *v1alpha1.Host, a lease.Agent) error {
	trust := c.config.Keeper.Trust()
	untold := c.mirror.TellGates(ctx, h.Name, a, trust.GateURLs)
	if !a.WantsCertificate {
		return untold
	}
	der, err := trust.Renew(a.Report.Renew, identityOf(h))
	if err != nil {
		slog.Warn("not renewing a certificate; enrol the host again", "host", h.Name, "error", err)
		return untold
	}
	return errors.Join(untold, c.mirror.SendCertificate(ctx, h.Name, a, der))
}

func (c gateIO) Revoke(ctx context.Context, h *v1alpha1.Host) error {
	return pki.RevokeHost(ctx, c.client, h)
}

func (c gateIO) Ticket(h *v1alpha1.Host) lease.Ticket {
	if c.config.Keeper == nil {
		return lease.Ticket{} // no fencer takes it
	}
	trust := c.config.Keeper.Trust()
	return install.Ticket(h, trust.Authority, trust.GateURLs)
}

func (c gateIO) Expel(host string) {
	if c.config.Keeper != nil {
		go func() { _ = c.mirror.Evict(context.Background(), host) }() // it expires anyway
	}
}
