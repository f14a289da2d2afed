package bmc

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

// maxReplyBytes is far above any vendor's system resource.
const maxReplyBytes = 4 << 20

// transport stands under gofish. It is the only place that adds credentials, and
// it reaches the BMC's own origin alone, whatever a link or a redirect says.
type transport struct {
	origin url.URL
	next   *http.Transport

	// ctx is the current call's. gofish would use its first for all.
	ctx context.Context
	// At most one of token and basic is set.
	token string
	basic *url.Userinfo

	// last is the latest reply, whose headers gofish's errors drop.
	last reply
}

type reply struct {
	header http.Header
	body   []byte
}

func newTransport(c Config) *transport {
	origin := url.URL{Scheme: "https", Host: c.Address.hostPort()}
	if c.Address.plainText {
		origin.Scheme = "http"
	}
	// No proxy, and no compression, which makes some BMCs change the ETag.
	return &transport{origin: origin, next: &http.Transport{
		DisableCompression: true,
		TLSClientConfig:    &tls.Config{RootCAs: c.RootCAs, InsecureSkipVerify: c.InsecureSkipVerify}, //nolint:gosec // the operator's choice
	}}
}

func (t *transport) client() *http.Client {
	return &http.Client{Transport: t, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		// A POST that turned into a GET would look as if it had been obeyed.
		if len(via) > 3 || next.Method != via[0].Method {
			return errors.New("the BMC's redirects lead nowhere; check the address")
		}
		return nil
	}}
}

func (t *transport) owns(u *url.URL) bool {
	defaultPort := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	return u.Scheme == t.origin.Scheme && u.Hostname() == t.origin.Hostname() &&
		(u.Port() == t.origin.Port() || u.Port() == "" && defaultPort == t.origin.Port())
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if !t.owns(r.URL) {
		return nil, fmt.Errorf("the BMC redirects to %s://%s, which gets no credentials; if that is the BMC, name it in the address",
			printable(r.URL.Scheme), printable(r.URL.Host))
	}
	r = r.Clone(t.ctx)
	r.Close = false // a BMC's TLS handshake is slow
	if t.token != "" {
		r.Header.Set("X-Auth-Token", t.token)
	} else if password, ok := t.basic.Password(); ok {
		r.SetBasicAuth(t.basic.Username(), password)
	}
	t.last = reply{}
	response, err := t.next.RoundTrip(r)
	if err != nil {
		return nil, t.explain(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	if err != nil {
		return nil, fmt.Errorf("%w: its reply did not end: %w", ErrUnreachable, err)
	}
	if len(body) > maxReplyBytes {
		return nil, fmt.Errorf("the reply did not end within %d MiB; check that the address is a BMC's", maxReplyBytes>>20)
	}
	t.last = reply{response.Header, body}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

func (t *transport) explain(err error) error {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w: %w", ErrUntrusted, err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return errors.New("the BMC does not speak TLS on this port; check the port, or start the address with redfish+http://")
	}
	if t.ctx.Err() != nil {
		return fmt.Errorf("%w: it gave no answer in time", ErrUnreachable)
	}
	return fmt.Errorf("%w: %w", ErrUnreachable, err)
}
