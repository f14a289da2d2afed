//go:build simulation

package simulation

import (
	"context"
	"errors"
	"time"

	"github.com/hostlease/hostlease/lease"
)

var errEtcd = errors.New("etcd does not answer")

// mirror is the loop of lease.Mirror, around its real probe.
type mirror struct {
	*coordinator
	watch *actor

	hosts     [slots]*records
	agents    [slots]lease.Agent
	seen      int64
	probe     lease.Probe
	following bool
	err       error
}

// start returns once etcd has been tried.
func (m *mirror) start() {
	m.hosts, m.agents, m.err = [slots]*records{noRecords, noRecords, noRecords}, [slots]lease.Agent{}, errEtcd
	m.fail(errEtcd)
	m.list()
	m.step()
}

// take says whether the loop is to be told. It is not of an owner key alone.
func (m *mirror) take(slot int, r *records) bool {
	old, a := m.hosts[slot], lease.AgentOf(r.report, r.claim, r.reported, r.place, r.inboxes[forItself], r.inboxes[forOthers])
	a.Ignored = r.ignored
	m.hosts[slot], m.agents[slot] = r, a
	return old.report != nil || r.report != nil || old.knock != r.knock
}

func (m *mirror) step() {
	if !m.following {
		m.list()
		return
	}
	for m.following && m.seen < m.etcd.revision() {
		r := m.etcd.log[m.seen]
		if m.seen++; r.slot != probeKey {
			if m.take(r.slot, r.records) {
				m.loop.AgentChanged(hostNames[r.slot])
			}
			m.watch.wake()
			return
		}
		if echoed, err := m.probe.See(r.probe); err != nil {
			m.fail(err)
		} else if echoed {
			m.setErr(nil)
		}
	}
}

func (m *mirror) list() {
	if m.cut {
		return
	}
	m.note(m.name, "lists etcd")
	m.seen, m.following = m.etcd.revision(), true
	for slot := range m.servers {
		if m.take(slot, m.etcd.hosts[slot]) {
			defer m.loop.AgentChanged(hostNames[slot])
		}
	}
	m.probe.Listed(m.etcd.probe)
	m.sendProbe()
}

func (m *mirror) sendProbe() {
	value := m.id("p")
	replaced := m.etcd.probe
	m.writeEtcd(revision{slot: probeKey, probe: value})
	_, last := m.probe.Last()
	if err := m.probe.Sent(value, m.etcd.revision(), replaced, m.etcd.probeAt(last)); err != nil {
		m.fail(err)
	}
}

func (m *mirror) tick() {
	if !m.following {
		m.watch.wake()
	} else if err := m.probe.AtDeadline(); err != nil {
		m.fail(err)
	} else {
		m.sendProbe()
	}
}

func (m *mirror) fail(err error) {
	m.following = false
	m.setErr(err)
	m.watch.wake()
}

func (m *mirror) setErr(err error) {
	flipped := (err == nil) != (m.err == nil)
	if m.err = err; !flipped {
		return
	}
	if err != nil {
		m.note(m.name, "doubts etcd:", err.Error())
	}
	m.loop.EtcdChanged()
}

// These are the loop's Agents.

func (m *mirror) Err() error { return m.err }

func (m *mirror) Agent(host string) lease.Agent {
	if host == "" {
		return lease.Agent{}
	}
	return m.agents[slotOf(host)]
}

func (m *mirror) call() error {
	if !m.current.yield() || m.cut {
		return errEtcd
	}
	return nil
}

// put writes nothing if the report has been written since it was seen.
func (m *mirror) put(host string, seen lease.Agent, inbox bool, edit func(*records)) error {
	err := m.call()
	if r := *m.etcd.hosts[slotOf(host)]; err == nil && r.report != nil && r.reported == lease.Reported(seen) {
		edit(&r)
		m.writeEtcd(revision{slot: slotOf(host), records: &r, inbox: inbox})
	}
	return err
}

func (m *mirror) Send(_ context.Context, host string, seen lease.Agent, o lease.Order) error {
	forFencer, nonce, err := lease.Address(seen.Report, o)
	if err != nil {
		return err
	}
	return m.put(host, seen, true, func(r *records) {
		m.note(m.name, "orders", host, "to", string(o.Verb()), string(lease.BindingOf(o)), string(lease.RequestOf(o)), "for nonce", string(nonce))
		if posted := (lease.Posted{Order: o, Echoed: nonce}); forFencer {
			r.inboxes[forOthers], r.values.FencerOrder = posted, m.id("o")
		} else {
			r.inboxes[forItself], r.values.Order = posted, m.id("o")
		}
	})
}

func (m *mirror) Ignore(_ context.Context, host string, seen lease.Agent, reason string) error {
	return m.put(host, seen, false, func(r *records) { r.ignored = reason != "" })
}

func (m *mirror) Evict(_ context.Context, host string) error {
	err := m.call()
	if err == nil && m.etcd.hosts[slotOf(host)].owner != "" {
		m.note(m.name, "ends the lease of", host)
		m.Counts["evictions"]++
		m.endLease(slotOf(host))
	}
	return err
}

// TimeLeft is a whole TTL or none: each tick renews a lease, or ends it.
func (m *mirror) TimeLeft(_ context.Context, host string) (time.Duration, error) {
	if err := m.call(); err != nil || m.etcd.hosts[slotOf(host)].owner == "" {
		return -1, err
	}
	return tickLength, nil
}
