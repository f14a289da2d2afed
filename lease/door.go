package lease

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"time"
)

var errGateBusy = errors.New("it is busy")

// wrongGate is an address at which asking again cannot help.
type wrongGate struct{ error }

// door is how a server that has no certificate calls the gate.
type door struct {
	protocol string
	urls     []string
	pin      [sha256.Size]byte
	// again says whether another round is to follow, after gap. If it is nil, only the context ends them.
	again func(round) bool
	gap   time.Duration
	// unanswered starts the error if no gate has taken the request.
	unanswered string
	// unsettled, if any, is part of the error once a request may have counted.
	unsettled error
}

// round is one try of every address, at which no gate took the request.
type round struct {
	// busy says that some gate was there, and mayHelp that not all addresses are wrong.
	busy, mayHelp bool
}

// verdict is what the answers of all doors have in common.
type verdict struct {
	// unknown makes refused final only for this gate.
	taken, unknown bool
	refused, later string
}

type doorAnswer interface{ verdict() verdict }

// askDoor returns the answer of the first gate that takes the request, and its address.
func askDoor[A doorAnswer](ctx context.Context, d door, request any) (none A, at string, _ error) {
	var unsettled error
	for {
		var r round
		var faults []error
		var unknown error
		for _, address := range d.urls {
			var answer A
			conn, err := dialDoor(ctx, address, d.protocol, d.pin)
			if err == nil {
				answer, err = exchange[A](ctx, conn, request)
			}
			switch v := answer.verdict(); {
			case err != nil:
			case v.unknown:
				unknown = Refusal(Printable(v.refused))
				continue
			case v.refused != "":
				return none, "", Refusal(Printable(v.refused))
			case v.taken:
				return answer, address, nil
			default:
				err = fmt.Errorf("%w: %s", errGateBusy, Printable(v.later))
			}
			if conn != nil {
				unsettled = d.unsettled
			}
			r.busy, r.mayHelp = r.busy || errors.Is(err, errGateBusy), r.mayHelp || !errors.As(err, &wrongGate{})
			faults = append(faults, fmt.Errorf("  %s: %w", address, err))
		}
		failure := errors.Join(append(faults, unsettled)...)
		if unknown != nil && !r.busy { // a busy gate may know it
			return none, "", errors.Join(unknown, failure)
		}
		if d.again == nil || d.again(r) {
			if pause(ctx, d.gap); ctx.Err() == nil {
				continue
			}
		}
		return none, "", errors.Join(errors.New(d.unanswered), ctx.Err(), failure)
	}
}

func dialDoor(ctx context.Context, address, protocol string, pin [sha256.Size]byte) (net.Conn, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, joinHelloTimeout)
	defer cancel()
	config := &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: []string{protocol}, ServerName: u.Hostname(),
		InsecureSkipVerify: true, // the pin stands in for the system's CAs
		VerifyConnection:   func(s tls.ConnectionState) error { return checkGate(s.PeerCertificates, u.Hostname(), pin) },
	}
	raw, err := (&net.Dialer{Timeout: joinDialTimeout}).DialContext(ctx, "tcp", u.Host)
	if err != nil {
		return nil, err
	}
	conn := tls.Client(raw, config)
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = raw.Close()
		return nil, explainHandshake(err)
	}
	return conn, nil
}

// explainHandshake goes by an alert's text, since crypto/tls does not export one that it receives.
func explainHandshake(err error) error {
	alert, ok := errors.AsType[*net.OpError](err)
	switch alerted := ok && alert.Op == "remote error"; {
	case alerted && alert.Err.Error() == "tls: internal error":
		return errGateBusy
	case alerted, errors.As(err, &tls.RecordHeaderError{}):
		return wrongGate{fmt.Errorf("it is no gate, or one of a release that takes no tokens: %w", err)}
	}
	return err
}

// checkGate goes by the certificate's own time, since an installer's clock is often wrong.
func checkGate(chain []*x509.Certificate, name string, pin [sha256.Size]byte) error {
	ca, roots := chain[len(chain)-1], x509.NewCertPool()
	if sha256.Sum256(ca.RawSubjectPublicKeyInfo) != pin {
		return wrongGate{errors.New("it is the wrong gate, since its CA is not the one that the token pins")}
	}
	roots.AddCert(ca)
	at := chain[0].NotBefore
	if ca.NotBefore.After(at) {
		at = ca.NotBefore
	}
	if _, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, DNSName: name, CurrentTime: at}); err != nil {
		return wrongGate{fmt.Errorf("it is the wrong gate: %w", err)}
	}
	return nil
}

func exchange[A doorAnswer](ctx context.Context, conn net.Conn, request any) (answer A, _ error) {
	ctx, cancel := context.WithTimeout(ctx, JoinTimeout+joinHelloTimeout)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	err := json.NewEncoder(conn).Encode(request)
	if err == nil {
		err = json.NewDecoder(io.LimitReader(conn, maxJoinAnswerBytes)).Decode(&answer)
	}
	if err != nil {
		return answer, fmt.Errorf("%w, and gave no answer: %w", errGateBusy, err)
	}
	return answer, nil
}
