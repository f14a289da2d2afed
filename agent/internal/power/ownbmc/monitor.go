package ownbmc

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/bmc"
	"github.com/hostlease/hostlease/lease"
)

const (
	pollInterval = time.Minute
	// GoingDownTime is how long a BMC may take to act on a command that it accepted.
	GoingDownTime = 20 * time.Second
	callTimeout   = 30 * time.Second
	logoutLimit   = 3 * time.Second
	// mendInterval is how often a password file that is no good is looked at.
	mendInterval = time.Second
)

// Monitor does all of the agent's talking to its BMC, on a goroutine of its own,
// so that a slow BMC holds nothing up.
type Monitor struct {
	settings config.BMC
	root     string
	log      *slog.Logger

	news     chan lease.BMC
	orders   chan order
	watches  chan biosWatch
	versions chan Versions

	watch       biosWatch
	versionsDue time.Time

	target bmc.Config
	conn   bmc.Conn
	last   lease.BMC
	// unreachable says that the last visit found nobody.
	unreachable bool
	// badPassword says that it cannot be read, or was rejected.
	badPassword bool
	logins      Logins
}

// order changes something, and goes before any long read.
type order func(context.Context)

// NewMonitor returns a Monitor for the host under root.
func NewMonitor(settings config.BMC, root string, log *slog.Logger) *Monitor {
	return &Monitor{
		settings: settings, root: root, log: log,
		news: make(chan lease.BMC, 1), orders: make(chan order, 1), watches: make(chan biosWatch, 1), versions: make(chan Versions, 1),
	}
}

// News gives the latest state whenever it has changed.
func (m *Monitor) News() <-chan lease.BMC { return m.news }

// Command sends one power command, after proving again whose BMC it is. Wait
// for the result before the next.
func (m *Monitor) Command(a bmc.Action) <-chan error {
	result := make(chan error, 1)
	m.orders <- func(ctx context.Context) { result <- m.visit(ctx, a) }
	return result
}

// Run polls until ctx ends, and then logs out.
func (m *Monitor) Run(ctx context.Context) {
	defer m.disconnect(ctx)
	poll := time.NewTimer(0)
	defer poll.Stop()
	for {
		var lookAtFile <-chan time.Time
		if m.badPassword {
			lookAtFile = time.After(mendInterval)
		}
		select {
		case <-ctx.Done():
			return
		case <-lookAtFile:
			if now, err := m.settings.Resolve(); err == nil && now.Password != m.target.Password {
				poll.Reset(0)
			}
			continue
		case <-poll.C:
			if m.visit(ctx, "") == nil && time.Now().After(m.versionsDue) { // the news has any error
				m.untilOrder(ctx, m.readVersions)
			}
		case o := <-m.orders:
			o(ctx)
		case m.watch = <-m.watches:
			continue
		case <-m.watch.due:
			if ordered := m.untilOrder(ctx, m.compareBIOS); !ordered {
				continue
			}
		}
		if poll.Reset(pollInterval); m.last.Power == lease.PowerOffOrdered {
			poll.Reset(GoingDownTime)
		}
	}
}

// untilOrder cuts a long read short when an order comes.
func (m *Monitor) untilOrder(ctx context.Context, read func(context.Context)) (ordered bool) {
	reading, stop := context.WithCancel(ctx)
	defer stop()
	done := make(chan struct{})
	go func() {
		defer close(done)
		read(reading)
	}()
	select {
	case <-done:
		return false
	case o := <-m.orders:
		stop()
		<-done
		o(ctx)
		return true
	}
}

// visit reads the BMC and, unless a is empty, then acts.
func (m *Monitor) visit(parent context.Context, a bmc.Action) error {
	if a != "" {
		SyncDisks(parent, m.root)
	}
	ctx, cancel := context.WithTimeout(parent, callTimeout)
	defer cancel()
	info, err := m.read(ctx)
	if parent.Err() != nil {
		return parent.Err()
	}
	next := m.describe(info, err)
	m.unreachable = errors.Is(err, bmc.ErrUnreachable)
	if err == nil && a != "" {
		if err = bmc.Command(ctx, m.conn, a); a == bmc.TurnOff && (err == nil || errors.Is(err, bmc.ErrNotConfirmed)) {
			next.Power = lease.PowerOffOrdered
		}
	}
	m.post(next)
	// A Redfish session makes each poll one request. An IPMI one would lapse.
	// Only a new connection takes up a changed CA file.
	// After a command the host may die, and the session would stay open.
	if !m.target.Address.IsRedfish() || m.badPassword || a != "" || errors.Is(err, bmc.ErrUntrusted) || errors.Is(err, bmc.ErrForeign) {
		m.disconnect(ctx)
	}
	return Explain(m.target.Address, ConfigKeys, err)
}

func (m *Monitor) read(ctx context.Context) (bmc.Info, error) {
	if err := Usable(m.settings, m.root); err != nil {
		return bmc.Info{}, err
	}
	target, err := m.settings.Resolve()
	if err != nil {
		m.badPassword, m.target = true, bmc.Config{Address: target.Address} // so that the file is watched
		return bmc.Info{}, err
	}
	if target.Password != m.target.Password {
		m.disconnect(ctx)
	}
	m.target = target
	var info bmc.Info
	err = m.logins.Try(target.Password, func() (err error) {
		info, err = m.fetch(ctx)
		return err
	})
	if m.badPassword = errors.Is(err, bmc.ErrUnauthorized); err != nil {
		return info, err
	}
	return info, Prove(m.settings, m.root, info)
}

func (m *Monitor) fetch(ctx context.Context) (_ bmc.Info, err error) {
	if m.conn == nil {
		if m.conn, err = bmc.Open(ctx, m.target); err != nil {
			return bmc.Info{}, err
		}
	}
	return m.conn.Info(ctx)
}

func (m *Monitor) disconnect(ctx context.Context) {
	if m.conn == nil {
		return
	}
	if err := Logout(ctx, m.conn, logoutLimit); err != nil {
		m.log.Warn("The BMC's session stays open until it expires", "error", err)
	}
	m.conn = nil
}

var powers = map[bmc.Power]lease.Power{bmc.On: lease.PowerIsOn, bmc.Off: lease.PowerIsOff}

func (m *Monitor) describe(info bmc.Info, err error) lease.BMC {
	heard := lease.BMC{
		State: lease.BMCReady, Manufacturer: info.Manufacturer, Model: info.Model, Serial: info.Serial, UUID: info.UUID,
		Power: powers[info.Power], Health: string(info.Health),
	}
	// A fault is not mended by the BMC falling silent.
	remembered := m.last
	remembered.State, remembered.Power = lease.BMCFailing, ""
	switch {
	case err == nil:
		return heard
	case errors.Is(err, ErrNone):
		return lease.BMC{State: lease.BMCAbsent, Problem: err.Error()}
	case errors.Is(err, bmc.ErrNoDevice):
		heard = lease.BMC{State: lease.BMCAbsent}
	case errors.Is(err, bmc.ErrForeign):
		heard = lease.BMC{State: lease.BMCForeign}
	case errors.Is(err, bmc.ErrUnproven):
		heard.State = lease.BMCUnproven
		if heard.Power == lease.PowerIsOff { // this host is not, so that is some other's
			heard.Power = ""
		}
	case errors.Is(err, bmc.ErrUnauthorized):
		heard = remembered
		heard.State = lease.BMCUnauthorized
	case m.unreachable && errors.Is(err, bmc.ErrUnreachable):
		return remembered // a port number in the error must not cost a write each minute
	default:
		heard = remembered
	}
	heard.Problem = Explain(m.target.Address, ConfigKeys, err).Error()
	return heard
}

func (m *Monitor) post(next lease.BMC) {
	if next == m.last {
		return
	}
	if next.Problem != m.last.Problem && next.State != lease.BMCAbsent {
		m.log.Info("BMC", "state", next.State, "problem", next.Problem)
	}
	m.last = next
	replace(m.news, next)
}

// replace never blocks the only sender on a channel with room for one.
func replace[T any](c chan T, latest T) {
	select {
	case <-c: // outdated
	default:
	}
	c <- latest
}
