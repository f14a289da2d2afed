package agent

import (
	"cmp"
	"strings"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/decide"
	"github.com/hostlease/hostlease/agent/internal/inventory"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/agent/internal/status"
	"github.com/hostlease/hostlease/lease"
	"github.com/hostlease/hostlease/systemd"
)

// publish tells etcd, the status command, systemd and the log how the host stands.
func (l *loop) publish() {
	report, claim := decide.Report(l.facts)
	report.AgentVersion, report.Addresses, report.Inventory, report.Gates = status.Version(), l.addresses, inventory.WithVersions(l.inventory, l.versions.Versions), l.gates
	report.Inventory.FirmwarePartial = l.versions.Partial
	report.Server, report.MachineID, report.Cleaning, report.Fencer = l.server, l.machineID, l.cleaning(report.State), l.fencer.Report()
	l.offerEntries(report)
	report.Erasure = l.steps.Cleaner.Erasure(l.facts.Journal.Job.Phase)
	l.presence.Linger(l.rebootAhead())
	l.presence.OfferLogs(l.logs.Read, l.logs.Observe(l.config, l.facts.Journal))
	l.presence.Publish(report, claim)

	link := l.presence.Link()
	now := status.Status{
		Name: l.config.Name, Connected: link.Connected, Problem: linkProblem(link), Claiming: claim != nil && link.Connected && link.Ignored == "",
		State: report.State, Message: report.Message, Machine: l.facts.Journal.Job.Machine, Binding: report.Binding,
		Deprovisioned: report.Deprovisioned, Request: report.Request, Journal: report.Journal,
		Addresses: report.Addresses, Version: report.AgentVersion, BMC: report.BMC, Timings: report.Timings,
		KeptFor: report.KeptFor, Fencer: report.Fencer, Leftovers: report.Leftovers,
	}
	posted := now
	if cmp.Or(l.facts.Damage, l.facts.Unwritable) != nil || l.facts.NoReserve != nil && report.State == lease.Idle {
		posted.Problem = cmp.Or(now.Problem, lease.Headline(now.Message))
	}
	l.board.Post(posted)
	l.announce(now, link)
}

// maxPaths keeps the config's lists from filling the report.
const maxPaths = 64

func (l *loop) cleaning(state lease.State) lease.Cleaning {
	first := func(paths []string) []string { return paths[:min(len(paths), maxPaths)] }
	c := lease.Cleaning{WipeDisks: first(l.config.Clean.WipeDisks), Hook: l.config.Hooks.Deprovision}
	c.Reboot = l.config.Clean.Reboot == config.RebootAlways || l.facts.Journal.Job.Phase == journal.Reboot || l.rebootAhead()
	if state == lease.InUse {
		c.Paths, c.KeepPaths = first(l.tenantsPaths), first(l.config.Clean.KeepPaths)
	}
	return c
}

// announce logs each change of state, and of the link, once.
func (l *loop) announce(now status.Status, link lease.Link) {
	newState := now.State != l.shown.State || now.Binding != l.shown.Binding || now.Message != l.shown.Message
	newLink := now.Problem != l.shown.Problem
	l.shown = now
	if newState {
		l.log.Info("State", "state", now.State, "binding", now.Binding, "machine", now.Machine, "message", lease.Headline(now.Message))
	}
	if newLink && now.Problem == "" {
		l.log.Info("Connected to etcd")
	} else if newLink && link != (lease.Link{}) { // a first attempt under way is no news
		l.log.Warn("Not ready", "problem", now.Problem)
	}
	if newState || newLink {
		detail := lease.Headline(cmp.Or(now.Problem, now.Message, now.Machine))
		systemd.NotifyStatus(strings.TrimSuffix(string(now.State)+": "+detail, ": "))
	}
}

func linkProblem(link lease.Link) string {
	switch {
	case link.Err != nil:
		return link.Err.Error()
	case !link.Connected:
		return "etcd has not answered yet; if that lasts, check etcd.endpoints and the credentials"
	case link.Ignored != "":
		return "the coordinator ignores this agent: " + link.Ignored
	}
	return ""
}
