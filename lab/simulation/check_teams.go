//go:build simulation

package simulation

import (
	"slices"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	reconcile "github.com/hostlease/hostlease/coordinator/simulated"
)

// The checks on promise 10. They read the grants for themselves, as docs/how-to/teams.md has the rules.

// grant is a HostGrant. With no site it selects every host.
type grant struct {
	namespace, site   string
	max               int
	reserved, inPlace bool
}

func (g *grant) gives(to string, host int) bool {
	return g != nil && g.namespace == to && (g.site == "" || g.site == sites[host])
}

// grants are all that there were at one time.
type grants [slots]*grant

func (gs grants) offer(to string, host int) bool {
	has := func(is func(*grant) bool) bool {
		return slices.ContainsFunc(gs[:], func(g *grant) bool { return g != nil && is(g) })
	}
	if has(func(g *grant) bool { return g.reserved && g.gives(g.namespace, host) }) {
		return has(func(g *grant) bool { return g.reserved && g.gives(to, host) })
	}
	return has(func(g *grant) bool { return g.gives(to, host) }) || to == namespace && !has(func(g *grant) bool { return g.namespace == to })
}

func (gs grants) allowInPlace(from, to string, host int) bool {
	allows := func(name string) bool {
		return slices.ContainsFunc(gs[:], func(g *grant) bool { return g.gives(name, host) && g.inPlace })
	}
	return from == "" || from == to || allows(from) && allows(to)
}

// reservedUnder notes the grants that the scheduler had, which may be old ones.
func (h *history) reservedUnder(t *tenancy, seen grants) {
	if t.grants = seen; h.hosts[t.host].data != "" || h.hosts[t.host].kept {
		return // its pool gets it back whatever the limit
	}
	for i, g := range seen {
		if !slices.ContainsFunc(h.coordinators, func(c *coordinator) bool { return c.grants.objects[i] != g }) {
			t.limits[i] = g
		}
	}
}

// wantRoom is for a commit. A later reservation counts only if every coordinator knew of the limit by then.
func (h *history) wantRoom(t *tenancy) {
	if slices.ContainsFunc(h.hosts[:], func(host hostHistory) bool { return host.remade }) {
		return
	}
	for i, g := range h.kube.grants.now {
		if !g.gives(t.life.namespace, t.host) || t.limits[i] != g || g.max == reconcile.Unlimited {
			continue
		}
		held := 0
		for slot, host := range h.kube.hosts.now {
			o := h.tenancyOf(host)
			if o != nil && o.life.committed == o && g.gives(o.life.namespace, slot) && (o.reserved < t.reserved || o.limits[i] == g) {
				held++
			}
		}
		if h.Counts["commits under a limit"]++; held > g.max {
			h.broken(OnlyWhatWasGranted, "with %s, %s has %d hosts under a limit of %d", t.id, g.namespace, held, g.max)
		}
	}
}

func (h *history) wantOwnBinding(t *tenancy, host *v1alpha1.Host) {
	if holder := reconcile.Holder(host); holder != t.life.namespace {
		h.harmed(OnlyWhatWasGranted, "Host %s has binding %s of %s for %s", host.Name, t.id, t.life.namespace, holder)
	}
}

// wantGranted is for the moment at which a host passes to a Machine: its bootstrap may start, or its image is written.
func (h *history) wantGranted(t *tenancy, reinstall bool) {
	host, name, team := &h.hosts[t.host], hostNames[t.host], t.life.namespace
	switch forgotten := host.lostHost && host.lostJournal; {
	case !t.grants.offer(team, t.host):
		h.harmed(OnlyWhatWasGranted, "%s works for %s, to which no grant offered it", name, team)
	case team != namespace && h.servers[t.host].fenced() > 0:
		h.harmed(OnlyWhatWasGranted, "%s gets the fencer %s", team, name)
	case host.usedBy == "" || host.usedBy == team || forgotten:
	case host.data != "":
		h.broken(OnlyWhatWasGranted, "%s finds the data of %s on %s", team, host.data, name)
	case reinstall:
		h.Counts["handovers by a reinstall"]++
	case t.grants.allowInPlace(host.usedBy, team, t.host):
		h.Counts["handovers in place"]++
	default:
		h.broken(OnlyWhatWasGranted, "%s gets the system that %s used on %s", team, host.usedBy, name)
	}
	t.passed, host.usedBy, host.lostHost, host.lostJournal = true, team, h.tenancyOf(h.kube.hosts.now[t.host]) != t, false
}

// deletedOnAdvice finds a forgery that holds up a host which does not work for the forger.
func (h *history) deletedOnAdvice(slot int, m *machine) {
	if !m.life.forged {
		return
	}
	tenant := h.servers[slot].recordedTenant()
	if t := h.tenancyOf(h.kube.hosts.now[slot]); t != nil {
		tenant = t.life.namespace
	}
	if tenant != m.life.namespace {
		h.broken(OnlyWhatWasGranted, "%s waits for the forged Machine %s", hostNames[slot], m.name())
	}
}
