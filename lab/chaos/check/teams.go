package check

import (
	"cmp"
	"slices"
	"time"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/chaos/history"
)

func named(team string) string { return cmp.Or(team, "the Hosts' own namespace") }

func onlyWhatWasGranted(h *history.History, broken report) {
	if len(h.Grants) == 0 {
		return
	}
	granted := func(team, host string, inPlace bool) bool {
		return slices.ContainsFunc(h.Grants, func(g history.Grant) bool { return g.Gives(team, host) && (g.InPlace || !inPlace) })
	}
	all, usedBy := bindings(h), map[string]string{}
	for _, e := range h.Ledger {
		b, recorded := all[e.Binding]
		if !provisions(e) || !recorded {
			continue
		}
		switch last, used := usedBy[e.Host]; {
		case !granted(b.Team, e.Host, false):
			broken(e.At, "%s ran on %s for %s, which has no grant for it", e.Step, e.Host, named(b.Team))
		case b.Team != "" && slices.Contains(h.Fencers, e.Host):
			broken(e.At, "%s ran for %s on the fencer %s", e.Step, b.Team, e.Host)
		case used && last != b.Team && (!granted(last, e.Host, true) || !granted(b.Team, e.Host, true)):
			broken(e.At, "%s passed in place from %s to %s", e.Host, named(last), named(b.Team))
		}
		usedBy[e.Host] = b.Team
	}
	for _, g := range h.Grants {
		if g.Max != nil {
			keepsLimit(h, g, broken)
		}
	}
}

// keepsLimit holds each new binding to those that Hosts had before its reservation. One
// that is restored to a Host that was made anew has no reservation, and may exceed the limit.
func keepsLimit(h *history.History, g history.Grant, broken report) {
	all := bindings(h)
	for _, b := range all {
		reserved, _ := b.host.First(has(b.Binding))
		if !g.Gives(b.Team, b.Host) || reserved.Stage != v1alpha1.StageReserved {
			continue
		}
		held := int32(1)
		for _, other := range h.Of(history.Host) {
			if o, ok := all[heldThrough(other, reserved.Since, b.Until)]; ok && other != b.host && g.Gives(o.Team, o.Host) {
				held++
			}
		}
		if held > *g.Max {
			broken(b.Since, "with binding %s, %s has %d hosts under a limit of %d", b.Binding, named(g.Team), held, *g.Max)
		}
	}
}

// heldThrough returns the binding that a Host surely had for all that time, if any.
func heldThrough(host *history.Object, from, until time.Time) (binding history.BindingID) {
	for _, v := range host.Versions {
		if v.Until.Before(from) {
			binding = v.Binding
		} else if !v.Since.After(until) && v.Binding != binding {
			return ""
		}
	}
	if !host.Gone.IsZero() && !host.Gone.After(until) {
		return ""
	}
	return binding
}
