package firstboot

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"time"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/gates"
	"github.com/hostlease/hostlease/agent/internal/imaging/netconfig"
	"github.com/hostlease/hostlease/lease"
)

const (
	// unreachableRounds is how often in a row the gate must answer only where the new system
	// cannot follow. One round may just have met the start or the end of an outage.
	unreachableRounds             = 3
	firstGatePause, lastGatePause = 2 * time.Second, 30 * time.Second
)

// CheckGateReachable returns why the new system would reach no address at which a gate
// admits this host. While none does, it waits. It makes handshakes, so it is not for polling.
func CheckGateReachable(ctx context.Context, c *config.Config) error {
	return c.System().Do(func() error { return awaitGate(ctx, c, checkRoute, firstGatePause) })
}

func awaitGate(ctx context.Context, c *config.Config, checkRoute func(context.Context, string) error, pause time.Duration) error {
	for rounds := 0; ; pause = min(2*pause, lastGatePause) {
		credentials, err := c.TLS()
		if err != nil {
			return err
		}
		learnt, _ := gates.Load(c) // the agent has warned of a damaged file
		all, faults := gates.All(c, learnt), map[string]error{}
		var carried, left []string
		for _, endpoint := range all {
			if faults[endpoint] = cmp.Or(checkName(c, endpoint), checkRoute(ctx, endpoint)); faults[endpoint] == nil {
				carried = append(carried, endpoint)
			} else {
				left = append(left, endpoint)
			}
		}
		if len(carried) == 0 {
			return fmt.Errorf("the new system would not reach the gate: %w", faults[all[0]])
		}
		if admitting(ctx, carried, credentials, c.Name) != "" {
			return nil
		}
		if only := admitting(ctx, left, credentials, c.Name); only == "" {
			rounds = 0
			slog.Warn("The image waits until the gate admits this host at one of its addresses", "urls", all)
		} else if rounds++; rounds == unreachableRounds {
			return fmt.Errorf("the new system would not reach the gate, which does not answer at %v: %w", carried, faults[only])
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// admitting returns one of urls at which a gate admits the host, or "".
func admitting(ctx context.Context, urls []string, credentials *tls.Config, host string) string {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for answer := range lease.Survey(ctx, urls, credentials, host) {
		if answer.Err == nil {
			return answer.URL
		}
	}
	return ""
}

func checkRoute(ctx context.Context, endpoint string) error {
	u, err := url.Parse(endpoint)
	if err != nil {
		return err
	}
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", u.Hostname())
	for _, ip := range addresses {
		if err = netconfig.CheckRoute(ip.Unmap()); err == nil {
			break
		}
	}
	return err
}
