//go:build simulation

package simulation

import (
	"errors"

	"github.com/hostlease/hostlease/lease"
)

var errEtcd = errors.New("etcd does not answer")

// mirror is the loop of lease.Mirror, around its real probe.
type mirror struct {
	*coordinator
	watch *actor

	hosts     [slots]*records
	seen      int64
	probe     lease.Probe
	following bool
	err       error
}

func (m *mirror) start() {
	m.hosts, m.err = [slots]*records{noRecords, noRecords, noRecords}, errEtcd
	m.fail(errEtcd)
}

func (m *mirror) agent(slot int) lease.Agent {
	r := m.hosts[slot]
	return lease.AgentOf(r.report, r.claim, r.place, r.order, r.echoed)
}

func (m *mirror) step() {
	if !m.following {
		m.list()
		return
	}
	for m.following && m.seen < m.etcd.revision() {
		r := m.etcd.log[m.seen]
		if m.seen++; r.slot != probeKey {
			m.hosts[r.slot] = r.records
			m.hostChanged(r.slot)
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
	m.hosts, m.seen, m.following = m.etcd.hosts, m.etcd.revision(), true
	for slot := range m.servers {
		m.hostChanged(slot)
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
	for slot := range m.servers {
		m.hostChanged(slot)
	}
}

// send writes an order, unless the report has been written since it was seen.
func (m *mirror) send(slot int, seen *records, o lease.Order) {
	r := *m.etcd.hosts[slot]
	if r.report == nil || r.reported != seen.reported {
		return
	}
	r.order, r.echoed, r.values.Order = &o, seen.report.Nonce, m.id("o")
	m.writeEtcd(revision{slot: slot, records: &r, inbox: true})
}
