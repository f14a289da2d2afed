package fence

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/power/ownbmc"
	"github.com/hostlease/hostlease/bmc"
	"github.com/hostlease/hostlease/lease"
)

const (
	readLimit   = 20 * time.Second
	logoutLimit = 3 * time.Second
)

var (
	powers  = map[bmc.Power]lease.Power{bmc.On: lease.PowerIsOn, bmc.Off: lease.PowerIsOff}
	actions = map[lease.PowerAction]bmc.Action{lease.ActionOff: bmc.TurnOff, lease.ActionOn: bmc.TurnOn, lease.ActionCycle: bmc.Cycle}
)

// Link is the way to one entry's BMC. It logs in for each visit, since a session
// that was kept would hide a stale password. It is not for concurrent use.
type Link struct {
	Entry config.Fenced

	logins ownbmc.Logins
	// unreachable is the first error of an outage. A port number in the next must not cost a write.
	unreachable error
	// placed is this process's medium, from just before its insert until it is taken back.
	placed *placement
}

// Check only reads.
func (l *Link) Check(ctx context.Context) lease.Target {
	return l.visit(ctx, func(bmc.Conn, bmc.Info) {})
}

// visit calls use if the BMC answers.
func (l *Link) visit(ctx context.Context, use func(bmc.Conn, bmc.Info)) lease.Target {
	var (
		conn bmc.Conn
		info bmc.Info
	)
	settings, err := l.Entry.BMC().Resolve()
	if err == nil {
		err = l.logins.Try(settings.Password, func() (err error) {
			ctx, cancel := context.WithTimeout(ctx, readLimit)
			defer cancel()
			opened, err := bmc.Open(ctx, settings)
			if err == nil {
				conn = opened
				info, err = conn.Info(ctx)
			}
			return err
		})
	}
	if err == nil && info.SerialUnread { // the coordinator would take a shared UUID for proof
		err = fmt.Errorf("%w; %s", bmc.ErrSerialUnread, ownbmc.FRURemedy)
	}
	if conn != nil {
		defer func() { _ = ownbmc.Logout(ctx, conn, logoutLimit) }() // it expires
	}
	if errors.Is(err, bmc.ErrUnreachable) {
		l.unreachable = cmp.Or(l.unreachable, err)
		err = l.unreachable
	} else {
		l.unreachable = nil
	}
	heard := lease.Target{Host: l.Entry.Host, State: lease.BMCFailing}
	if errors.Is(err, bmc.ErrUnauthorized) {
		heard.State = lease.BMCUnauthorized
	}
	if err != nil {
		heard.Problem = brief(err)
		return heard
	}
	use(conn, info)
	_, noMedia := bmc.MediaOf(conn)
	heard.State, heard.Power, heard.NoMedia = lease.BMCReady, powers[info.Power], noMedia != nil
	heard.Server = lease.Server{UUID: info.UUID, Serial: info.Serial, SKU: info.SKU, BoardSerial: info.BoardSerial}
	return heard
}

// brief keeps a whole list's problems within one report.
func brief(err error) string { return fmt.Sprintf("%.220s", err) }

// carryOut proves whose BMC it is, in the session that then acts.
func (l *Link) carryOut(ctx context.Context, o order, limit time.Duration) lease.Target {
	var (
		power *guarded
		err   error
	)
	heard := l.visit(ctx, func(conn bmc.Conn, info bmc.Info) {
		if err = Prove(o.FenceOrder, info); err != nil {
			return
		}
		if o.Action == lease.ActionCycle {
			limit *= 2
		}
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		power = &guarded{Switch: conn, order: o}
		err = bmc.Change(ctx, power, actions[o.Action], nil)
	})
	if power != nil {
		if heard.Power = ""; err == nil || errors.Is(err, bmc.ErrUnchanged) {
			heard.Power = powers[power.seen]
		}
	}
	heard.Attempt = Result(o.FenceOrder, heard.Problem, err)
	return heard
}

// guarded asks the order's Guard at the last moment before each command.
type guarded struct {
	bmc.Switch
	order order
	// seen is the last state that the BMC gave.
	seen bmc.Power
}

func (g *guarded) Power(ctx context.Context) (bmc.Power, error) {
	state, err := g.Switch.Power(ctx)
	if err == nil {
		g.seen = state
	}
	return state, err
}

func (g *guarded) Send(ctx context.Context, a bmc.Action) error {
	if !NeedsGuard(g.order.FenceOrder, a) {
		return g.Switch.Send(ctx, a)
	}
	if err := g.order.guard.check(ctx); err != nil {
		return err
	}
	return g.Switch.Send(ctx, a)
}
