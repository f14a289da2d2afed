package lease

import (
	"bytes"
	"cmp"
	"errors"

	"go.etcd.io/etcd/api/v3/mvccpb"
)

// Agent is a Mirror's view of one host's records. Its zero value is an agent
// that is not connected. What it points to must not be changed.
type Agent struct {
	// Report is nil unless the agent holds its lease and can be understood.
	Report *Report
	Claim  *Claim
	// Place orders claims: the lowest is the oldest. It means nothing after a
	// restore, so never store it.
	Place int64
	// Order is what the agent has yet to take for its own host, without the
	// sealed data, and FencerOrder what it has yet to take for another. Either may be nil.
	Order, FencerOrder Order
	// Ignored says that the agent has been told that it is ignored.
	Ignored bool
	// WantsCertificate says that Report.Renew has no answer yet.
	WantsCertificate bool
	// EntriesWaiting says that the agent has yet to take an [EntryChange].
	EntriesWaiting bool
	// Problem names a record that is malformed or from a newer version.
	Problem error

	reportRevision int64
	toldGates      *Gates
}

// FencerBusy says that there is no room for a fencer's order now.
func (a Agent) FencerBusy() bool {
	return a.FencerOrder != nil || a.Order != nil && a.Report.fencerNonce() == ""
}

// stored is one key of a host, decoded.
type stored[R record] struct {
	record            *R
	err               error
	created, modified int64
}

func (s *stored[R]) set(name slot, kv *mvccpb.KeyValue, deleted bool) {
	*s = stored[R]{}
	if !deleted {
		s.record, s.err = decode[R](name, kv.Value)
		s.created, s.modified = kv.CreateRevision, kv.ModRevision
	}
}

type hostRecords struct {
	report stored[Report]
	claim  stored[Claim]
	order  stored[sealedOrder]
	fence  stored[sealedOrder]
	notice stored[notice]

	certificate stored[certificate]
	gates       stored[Gates]
	entries     stored[sealedEntries]
	knocks      knocks
}

func (h *hostRecords) set(name slot, kv *mvccpb.KeyValue, deleted bool) {
	switch name {
	case reportSlot:
		if h.report.modified == 0 && !deleted {
			h.knocks.dropRefusals()
		}
		h.report.set(name, kv, deleted)
	case claimSlot:
		h.claim.set(name, kv, deleted)
	case noticeSlot:
		h.notice.set(name, kv, deleted)
	case certificateSlot:
		h.certificate.set(name, kv, deleted)
	case gatesSlot:
		h.gates.set(name, kv, deleted)
	case entriesSlot:
		h.entries.set(name, kv, deleted)
	case fenceSlot:
		h.fence.set(name, kv, deleted)
	case orderSlot:
		h.order.set(name, kv, deleted)
		if h.order.record != nil {
			h.order.record.Sealed = nil // up to a megabyte that only the agent can open
		}
	default:
		h.knocks.set(name, kv, deleted)
	}
}

func (h *hostRecords) empty() bool {
	return h.report.modified == 0 && h.claim.modified == 0 && h.order.modified == 0 && h.notice.modified == 0 &&
		h.fence.modified == 0 && h.certificate.modified == 0 && h.gates.modified == 0 && h.entries.modified == 0 && len(h.knocks) == 0
}

func (h *hostRecords) agent() Agent {
	a := Agent{
		Report: h.report.record, reportRevision: h.report.modified, toldGates: h.gates.record,
		Ignored: h.notice.modified != 0,
		Problem: cmp.Or(h.report.err, h.claim.err, h.order.err), // the next order for a fencer overwrites a bad one
	}
	if a.Report == nil {
		return a
	}
	a.Claim, a.Place = h.claim.record, h.claim.created
	a.WantsCertificate = len(a.Report.Renew) > 0 && (h.certificate.record == nil || !bytes.Equal(h.certificate.record.Old, a.Report.Renew))
	a.EntriesWaiting = h.entries.record != nil && a.Report.TakesEntries() && h.entries.record.Key == a.Report.Fencer.EntryKey
	if o := h.order.record; o != nil && o.Nonce == a.Report.Nonce {
		if o.Order.Verb().ForFencer() {
			a.FencerOrder = o.Order
		} else {
			a.Order = o.Order
		}
	}
	if o := h.fence.record; o != nil && o.Nonce == a.Report.fencerNonce() {
		a.FencerOrder = o.Order
	}
	if a.Problem == nil && a.Report.OrderProblem != "" {
		a.Problem = errors.New("the agent says: " + a.Report.OrderProblem)
	}
	return a
}
