package lease

import (
	"bytes"
	"context"
	"errors"
	"time"
)

// certificate answers a report's Renew. Both are public, so neither is sealed.
type certificate struct {
	Old []byte `json:"old"`
	New []byte `json:"new"`
}

func (c certificate) validate() error {
	if len(c.Old) == 0 || len(c.New) == 0 {
		return errors.New("it is empty")
	}
	return nil
}

// SetCertificateExpiry tells the coordinator when the host's certificate ends.
func (p *Presence) SetCertificateExpiry(t time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.expires = t; p.report != nil {
		p.published.raise()
	}
}

// Renew asks the coordinator, through the report, for a successor to the given
// DER certificate, and waits for it. Make one call at a time.
func (p *Presence) Renew(ctx context.Context, old []byte) ([]byte, error) {
	renewed := make(chan []byte, 1)
	ask := func(old []byte, answer chan []byte) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.renewing, p.renewed = old, answer
		p.answerRenewal()
		if p.report != nil {
			p.published.raise()
		}
	}
	ask(old, renewed)
	defer ask(nil, nil)
	select {
	case der := <-renewed:
		return der, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Host is the name that the Presence holds.
func (p *Presence) Host() string { return p.host }

func (p *Presence) answerRenewal() {
	if p.renewed != nil && p.certificate != nil && bytes.Equal(p.certificate.Old, p.renewing) {
		p.renewed <- p.certificate.New
		p.renewed = nil
	}
}

// SendCertificate answers seen.Report.Renew with a DER certificate.
func (m *Mirror) SendCertificate(ctx context.Context, host string, seen Agent, der []byte) error {
	return m.put(ctx, host, seen, certificateSlot, certificate{Old: seen.Report.Renew, New: der})
}
