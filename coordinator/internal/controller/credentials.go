package controller

import (
	"context"
	"log/slog"

	"github.com/hostlease/hostlease/coordinator/internal/pki"
)

// Enrolment returns a Host's enrolment ID, or "" if there is no such Host.
func (c *Controller) Enrolment(host string) string {
	if h := c.hosts.Get(host); h != nil {
		return h.Spec.EnrollmentID
	}
	return ""
}

// renew answers an agent that asks for a new certificate.
func (p *pass) renew(ctx context.Context) error {
	f := p.facts
	if p.config.Authority == nil || f.Host == nil || !f.Agent.WantsCertificate || f.Etcd != nil {
		return nil
	}
	der, err := p.config.Authority.Renew(f.Agent.Report.Renew, pki.Identity{Host: f.HostName, Enrolment: f.Host.Spec.EnrollmentID})
	if err != nil {
		slog.Warn("not renewing a certificate; enrol the host again", "host", f.HostName, "error", err)
		return nil
	}
	return p.mirror.SendCertificate(ctx, f.HostName, f.Agent, der)
}
