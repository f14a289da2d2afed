package gate

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"slices"

	"google.golang.org/grpc"

	"github.com/hostlease/hostlease/coordinator/internal/pki"
	"github.com/hostlease/hostlease/lease"
)

var causes = map[verdict]lease.Cause{superseded: lease.KeySuperseded, revoked: lease.KeyRevoked, expired: lease.KeyExpired}

// admitCall returns why a call is refused, and records that for the Host.
func (c *connection) admitCall(ctx context.Context) error {
	said, isNew := lease.IntroductionOf(ctx), lease.IsNewBoard(ctx)
	switch {
	case c.verdict == pending:
		c.callers.knocks.record(c, lease.Knock{Host: c.Host, Fingerprint: c.fingerprint, Enrolment: c.Enrolment, Server: said})
	case c.verdict == noHost: // so that no token takes the name
		c.callers.knocks.record(c, lease.Knock{Host: c.Host, Cause: lease.HostMissing, Fingerprint: c.fingerprint, Enrolment: c.Enrolment})
	case causes[c.verdict] != "":
		c.callers.recordRefusal(c, c.Host, causes[c.verdict])
	case c.admit() != nil, !isNew && said == lease.Introduction{}: // not every call has an introduction
	case c.admitBoard(said, isNew) && isNew:
		return grpc.SetHeader(ctx, lease.TellBoardApproved())
	}
	return c.admit()
}

// admitBoard tells apart the servers that have one key, as when a disk was copied or moved.
// It ends the connection of one that is not the Host's.
func (c *connection) admitBoard(said lease.Introduction, isNew bool) bool {
	cs, board := c.callers, said.Server()
	if cs.AdmitsBoard(c.Host, board, isNew) {
		c.introduced.Store(true)
		return true
	}
	cs.knocks.record(c, lease.Knock{Host: c.Host, Cause: lease.NewBoard, Fingerprint: board.Fingerprint(), Server: said})
	cs.turnAway(c, refused("this server's mainboard, with the fingerprint %s, is not approved for Host %s; unless this disk is a copy, run %s",
		board.Fingerprint(), c.Host, approveCommand(c.Host, cs.Namespace)))
	return false
}

// recordRefusal keeps one knock for each cause, and only for a Host that exists and has no agent
// here. It keeps no text of the caller's, so one that has proved nothing can do no more than that.
func (cs *callers) recordRefusal(from net.Conn, host string, cause lease.Cause) {
	cs.mu.Lock()
	connected := slices.ContainsFunc(cs.connections[host], func(c *connection) bool { return c.admit() == nil })
	cs.mu.Unlock()
	if _, exists := cs.Enrolment(host); exists && !connected {
		cs.knocks.record(from, lease.Knock{Host: host, Cause: cause})
	}
}

// listenIn has a finished config note whom a handshake claims to be from. Call failed if it fails.
func (cs *callers) listenIn(config *tls.Config, from net.Conn) (failed func(error)) {
	var host string
	choose := config.GetConfigForClient
	config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if host = lease.NameIn(hello); choose != nil {
			return choose(hello)
		}
		return nil, nil
	}
	return func(err error) {
		if foreign, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
			if id, err := pki.IdentityOf(foreign.Cert); err == nil {
				cs.recordRefusal(from, id.Host, lease.KeyOfOtherCA)
			}
		} else if refusedByCaller(err) {
			cs.recordRefusal(from, host, lease.GateUntrusted)
		}
	}
}

// refusedByCaller goes by the text, since crypto/tls does not export an alert that it receives.
func refusedByCaller(err error) bool {
	alert, ok := errors.AsType[*net.OpError](err)
	return ok && alert.Error() == "remote error: tls: bad certificate"
}
