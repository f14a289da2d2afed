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

// JoinProtocol chooses, by ALPN, the gate's door for servers that have no
// certificate. One JoinRequest and one JoinAnswer follow, in JSON.
const JoinProtocol = "hostlease-join/1"

const (
	// MaxJoinBytes bounds a JoinRequest.
	MaxJoinBytes = 8 << 10
	// JoinTimeout is how long the door works on one.
	JoinTimeout = 30 * time.Second

	maxJoinAnswerBytes = 64 << 10
	joinDialTimeout    = 3 * time.Second
	joinHelloTimeout   = 10 * time.Second
	// A gate gets silencePatience and silentRounds to be reached, and busyPatience while it asks to come again.
	silencePatience, silentRounds = 15 * time.Second, 3
	busyPatience                  = 3 * time.Minute
)

// JoinRequest asks for a Host and a certificate. It may be repeated.
type JoinRequest struct {
	TokenID string `json:"tokenID"`
	Secret  []byte `json:"secret"`
	Host    string `json:"host"`
	// CSR, in DER, proves that the server has the key.
	CSR    []byte       `json:"csr"`
	Server Introduction `json:"server,omitzero"`
}

// ReadJoinRequest reads at most MaxJoinBytes.
func ReadJoinRequest(from io.Reader) (r JoinRequest, _ error) {
	err := json.NewDecoder(io.LimitReader(from, MaxJoinBytes)).Decode(&r)
	r.Server = r.Server.bounded()
	return r, err
}

// JoinAnswer has Refused, Later, or all the rest.
type JoinAnswer struct {
	// Refused is final, and names its remedy. Later is why the server should ask again.
	Refused string `json:"refused,omitempty"`
	Later   string `json:"later,omitempty"`
	// UnknownToken makes Refused final only for this gate. After a move, another address leads to the cluster that has the token.
	UnknownToken bool `json:"unknownToken,omitempty"`

	// CA and Certificate are in PEM.
	CA          []byte   `json:"ca,omitempty"`
	Certificate []byte   `json:"certificate,omitempty"`
	URLs        []string `json:"urls,omitempty"`
	Namespace   string   `json:"namespace,omitempty"`
	Approved    bool     `json:"approved,omitempty"`
}

// ErrJoinUnsettled means that a request may have counted. Repeat it with the same key.
var ErrJoinUnsettled = errors.New("the join may have begun; run it again, and it goes on with the same key")

var errGateBusy = errors.New("it is busy")

// wrongGate is an address at which asking again cannot help.
type wrongGate struct{ error }

// Join asks at each of the token's addresses, until a gate with the pinned CA
// answers. It returns that address too. No other server gets to see the secret.
func (t Token) Join(ctx context.Context, host string, csr []byte, server Introduction) (_ JoinAnswer, at string, _ error) {
	request := JoinRequest{t.ID, t.Secret[:], host, csr, server.bounded()}
	began, heard, unsettled := time.Now(), time.Now(), false
	for silent := 1; ; silent++ {
		var faults []error
		var unknown Refusal
		hopeless := true
		for _, address := range t.URLs {
			var answer JoinAnswer
			conn, err := dialDoor(ctx, address, JoinProtocol, t.Pin)
			if err == nil {
				answer, err = exchange[JoinAnswer](ctx, conn, request)
				if err == nil && answer.Later != "" {
					err = fmt.Errorf("%w: %s", errGateBusy, Printable(answer.Later))
				}
				unsettled = unsettled || err != nil
			}
			switch {
			case err == nil && answer.UnknownToken:
				unknown = Refusal(Printable(answer.Refused))
				continue
			case err == nil && answer.Refused != "":
				return JoinAnswer{}, "", Refusal(Printable(answer.Refused))
			case err == nil:
				return answer, address, nil
			case errors.Is(err, errGateBusy):
				heard, silent = time.Now(), 0
			}
			hopeless = hopeless && errors.As(err, &wrongGate{})
			faults = append(faults, fmt.Errorf("  %s: %w", address, err))
		}
		if unsettled {
			faults = append(faults, ErrJoinUnsettled)
		}
		if unknown != "" && !errors.Is(errors.Join(faults...), errGateBusy) {
			return JoinAnswer{}, "", errors.Join(unknown, errors.Join(faults...))
		}
		unreachable := silent >= silentRounds && time.Since(heard) > silencePatience
		if hopeless || unreachable || ctx.Err() != nil || time.Since(began) > busyPatience {
			return JoinAnswer{}, "", fmt.Errorf("no gate has taken the token; check that the coordinator runs, and that this server reaches an address of 'hostlease-coordinator gate list'. "+
				"If those have changed, create a new token\n%w", errors.Join(faults...))
		}
		pause(ctx, 2*time.Second)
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

func exchange[A JoinAnswer | InstallAnswer, R JoinRequest | InstallCall](ctx context.Context, conn net.Conn, request R) (answer A, _ error) {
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
