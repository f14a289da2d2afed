package gate

import (
	"context"
	"crypto/tls"
	"net"

	"google.golang.org/grpc/credentials"

	"github.com/hostlease/hostlease/coordinator/internal/pki"
)

// serverCredentials is TLS, by the Authority of the moment, and the step from a certificate to its verdict.
type serverCredentials struct {
	credentials.TransportCredentials
	callers *callers
	door    *door
}

func (i serverCredentials) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	trust := i.callers.Trust()
	config := serverConfig(trust)
	failed := i.callers.listenIn(config, raw)
	visit := i.door.offer(config, trust)
	secured, info, err := credentials.NewTLS(config).ServerHandshake(raw)
	if visit.entered {
		go visit.serve(secured)
		return nil, nil, credentials.ErrConnDispatched
	}
	if err != nil {
		failed(err)
		return nil, nil, err
	}
	leaf := info.(credentials.TLSInfo).State.PeerCertificates[0]
	c := &connection{Conn: secured, AuthInfo: info, notAfter: leaf.NotAfter, callers: i.callers}
	c.ended, c.end = context.WithCancelCause(context.Background())
	if c.key, err = keyOf(leaf, trust.Authority); err == nil {
		err = i.callers.add(c)
	}
	if err != nil {
		return nil, nil, err
	}
	return c, c, nil
}

// serverConfig leaves a certificate's expiry to judge: an alert from TLS often
// loses the race with the close, and the host would not learn the cause.
func serverConfig(trust *pki.Trust) *tls.Config {
	return &tls.Config{
		Certificates: []tls.Certificate{trust.Gate}, MinVersion: tls.VersionTLS13, SessionTicketsDisabled: true,
		ClientAuth:       tls.RequireAnyClientCert,
		VerifyConnection: func(s tls.ConnectionState) error { return trust.CheckSigned(s.PeerCertificates[0]) },
	}
}
