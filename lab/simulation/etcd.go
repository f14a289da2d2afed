//go:build simulation

package simulation

import (
	"slices"

	"github.com/hostlease/hostlease/lease"
)

// records are one host's keys. They all hang on its lease.
type records struct {
	// owner is the agent process that holds the name.
	owner   string
	report  *lease.Report
	claim   *lease.Claim
	inboxes [2]lease.Posted
	// ignored is the coordinator's notice. knock is a key that waits, which the gate writes.
	ignored bool
	knock   string
	// reported and place are revisions: the report's last write, and the claim's first.
	reported, place int64
	// values stand for the encoded records.
	values lease.Values
}

// The inboxes.
const forItself, forOthers = 0, 1

// probeKey is the slot of the coordinators' probe.
const probeKey = -1

// revision is one write.
type revision struct {
	slot    int
	records *records
	probe   string
	// inbox says that the write shows on the agent's watch.
	inbox bool
}

// etcd's log is indexed by revision. A watch is an index into it, so that after
// a restore it stays silent and skips writes, just as a real one does.
type etcd struct {
	hosts [slots]*records
	probe string
	log   []revision
}

var noRecords = &records{}

func (e *etcd) reset() {
	*e = etcd{hosts: [slots]*records{noRecords, noRecords, noRecords}, log: e.log[:0]}
}

func (e *etcd) revision() int64 { return int64(len(e.log)) }

// probeAt returns the probe that was written at a revision, if any was.
func (e *etcd) probeAt(revision int64) string {
	if revision < 1 || revision > e.revision() {
		return ""
	}
	return e.log[revision-1].probe
}

func (e *etcd) snapshot() etcd {
	s := *e
	s.log = slices.Clone(e.log)
	return s
}

func (w *World) endLease(slot int) {
	values := w.etcd.hosts[slot].values
	w.writeEtcd(revision{slot: slot, records: noRecords, inbox: values.Order != "" || values.FencerOrder != ""})
}

func (w *World) writeEtcd(r revision) {
	if w.etcd.log = append(w.etcd.log, r); r.slot == probeKey {
		w.etcd.probe = r.probe
	} else if w.etcd.hosts[r.slot] = r.records; r.inbox {
		w.servers[r.slot].agent.watch.wake()
	}
	for _, c := range w.coordinators {
		c.mirror.watch.wake()
	}
}
