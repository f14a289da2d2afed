package agent

import (
	"context"
	"errors"
	"slices"

	"github.com/hostlease/hostlease/lease"
)

var errHoldsPasswords = errors.New("the host has come to hold BMC passwords, and takes no Machine of another namespace; delete the Machine")

// offerEntries asks for no password on a system on which a team has, or has had, root.
// Entries that it has must still be taken back.
func (l *loop) offerEntries(r lease.Report) {
	if r.LastTenant != nil && r.LastTenant.Namespace != "" && !l.fencer.HasGiven() {
		l.presence.OfferEntries("")
	} else {
		l.presence.OfferEntries(l.fencer.Instance())
	}
}

func (l *loop) takeEntries(ctx context.Context) {
	change, err := l.presence.TakeEntries()
	if err != nil {
		l.log.Warn("Ignoring fence entries; run the same release of agent and coordinator", "error", err)
	}
	l.fencer.Change(ctx, change)
	// For good: what was taken back stays in the process's memory until that is used again.
	if slices.ContainsFunc(change.Put, func(e lease.Entry) bool { return e.Password != "" }) {
		l.facts.HoldsBMCPasswords = true
	}
}

// refuseTeam is for an order that crossed with the first password.
func (l *loop) refuseTeam(o lease.ProvisionOrder) {
	if l.facts.HoldsBMCPasswords && o.Namespace != "" {
		l.facts.BadData = errHoldsPasswords
	}
}
