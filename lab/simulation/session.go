//go:build simulation

package simulation

import (
	"cmp"

	"github.com/hostlease/hostlease/lease"
)

// session is the loop of lease.Presence, around its real checks of the nonce
// and of a read-back.
type session struct {
	report  lease.Report
	claim   *lease.Claim
	inboxes [2]inbox

	connected, watching bool
	// outdated says that the report has to be written.
	outdated bool
	belief   lease.Values
	// seen is how far the watch has come.
	seen int64
}

type inbox struct {
	// nonce is empty once spent, until the next write.
	nonce lease.Nonce
	order lease.Order
}

func (in *inbox) take() (o lease.Order) {
	o, *in = in.order, inbox{}
	return o
}

func (a *agent) offline() bool { return a.cut || !a.admitted() }

func (a *agent) owner() bool { return a.etcd.hosts[a.slot].owner == a.instance }

func (a *agent) endSession() {
	a.note(a.name, "has lost its lease")
	a.session, a.sessionsEnded = session{report: a.report, claim: a.claim, outdated: true}, a.sessionsEnded+1
	a.history.forgot(a.slot)
	a.writer.wake()
}

// renew keeps the lease for another tick, or lets it expire.
func (a *agent) renew() {
	awake := a.up() && a.held&a.all != a.all
	if a.etcd.hosts[a.slot].owner != "" && (!awake || a.offline() || !a.connected) {
		a.note("etcd", "expires the lease of", hostNames[a.slot])
		a.endLease(a.slot)
	}
	var knock string
	if awake && !a.cut && a.mayKnock(a.key, a.kube.hosts.now[a.slot]) {
		knock = a.key
	}
	if r := a.etcd.hosts[a.slot]; r.owner == "" && r.knock != knock {
		a.writeEtcd(revision{slot: a.slot, records: &records{knock: knock}})
	}
	switch {
	case !awake:
	case !a.connected:
		a.writer.wake()
	case a.offline() || !a.owner():
		a.endSession()
	default:
		if a.readBack(); a.outdated { // the gate refused its write, and has let it in since
			a.writer.wake()
		}
	}
}

func (a *agent) readBack() {
	r := a.etcd.hosts[a.slot]
	stored := r.values
	stored.Revision = a.etcd.revision()
	if a.watching && a.belief.Holds(stored) {
		a.belief.Revision = stored.Revision
		return
	}
	if a.watching {
		a.note(a.name, "reads back other records than it expects")
	}
	a.outdated = a.outdated || stored.Report != a.belief.Report
	a.belief, a.seen, a.watching = stored, stored.Revision, true
	a.deliver(r)
	a.writer.wake()
}

func (a *agent) writeRecords() {
	switch {
	case !a.up() || a.offline():
	case !a.connected:
		a.acquire()
	case !a.outdated:
	case !a.owner():
		a.endSession()
	default:
		a.writeReport()
	}
}

func (a *agent) acquire() {
	if a.etcd.hosts[a.slot].owner == "" {
		a.writeEtcd(revision{slot: a.slot, records: &records{owner: a.instance}})
	}
	if a.connected = a.owner(); a.connected {
		a.readBack()
	}
}

func (a *agent) writeReport() {
	r := *a.etcd.hosts[a.slot]
	own, others := &a.inboxes[forItself], &a.inboxes[forOthers]
	dropsOrder := own.nonce == "" && r.values.Order != "" // a fencer's spent order stays
	if own.nonce == "" {
		own.nonce, r.inboxes[forItself], r.values.Order = lease.Nonce(a.id("n")), lease.Posted{}, ""
	}
	if a.report.Fencer != nil {
		others.nonce = cmp.Or(others.nonce, lease.Nonce(a.id("n")))
		a.report.Fencer = new(*a.report.Fencer)
		a.report.Fencer.Nonce = others.nonce
	}
	a.report.Nonce, a.outdated = own.nonce, false
	r.report, r.reported, r.values.Report, r.values.Claim = new(a.report), a.etcd.revision()+1, a.id("r"), ""
	if a.claim != nil {
		if r.values.Claim = "claim"; r.claim == nil {
			r.place = r.reported
		}
	}
	r.claim, a.belief.Report, a.belief.Claim = a.claim, r.values.Report, r.values.Claim
	a.note(a.name, "reports", string(a.report.State), string(a.report.Binding), "with nonce", string(own.nonce))
	a.writeEtcd(revision{slot: a.slot, records: &r, inbox: dropsOrder})
}

// receive takes the next change to the inbox from the watch.
func (a *agent) receive() {
	for a.watching && !a.offline() && a.seen < a.etcd.revision() {
		r := a.etcd.log[a.seen]
		if a.seen++; r.slot == a.slot && r.inbox {
			a.belief.Order, a.belief.FencerOrder, a.belief.Revision = r.records.values.Order, r.records.values.FencerOrder, max(a.belief.Revision, a.seen)
			a.deliver(r.records)
			a.watch.wake()
			return
		}
	}
}

func (a *agent) deliver(r *records) {
	for i, posted := range r.inboxes {
		in := &a.inboxes[i]
		if in.order = nil; posted.Order != nil && in.nonce != "" && lease.Accepts(in.nonce, posted.Echoed) {
			in.order = posted.Order
			a.loop.wake()
		}
	}
}
