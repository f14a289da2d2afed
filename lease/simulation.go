//go:build simulation

package lease

// This file lends the protocol's decisions to lab/simulation. No other build has it.

// Accepts says whether an agent with the current nonce takes an order that echoes another.
func Accepts(current, echoed Nonce) bool {
	o, _ := (&nonceKey{nonce: current}).accept(sealedOrder{Order: AdoptOrder{}, Nonce: echoed}) // nothing is sealed
	return o != nil
}

// Address says whether Send puts an order into the fencer's inbox, which nonce it echoes, or why Send refuses it.
func Address(r *Report, o Order) (fencersInbox bool, _ Nonce, _ error) {
	inbox, nonce, err := r.address(o.Verb())
	return inbox == fenceSlot, nonce, err
}

// Posted is what an inbox holds in etcd. It is zero for an empty one.
type Posted struct {
	Order  Order
	Echoed Nonce
}

func (p Posted) stored() (s stored[sealedOrder]) {
	if p.Order != nil {
		s.record = &sealedOrder{Order: p.Order, Nonce: p.Echoed}
	}
	return s
}

// AgentOf returns a Mirror's view of these records. Any of them may be absent.
// reported and place are revisions: the report's last write, and the claim's first.
func AgentOf(r *Report, c *Claim, reported, place int64, own, fencer Posted) Agent {
	h := hostRecords{report: stored[Report]{record: r, modified: reported}, claim: stored[Claim]{record: c, created: place}, order: own.stored(), fence: fencer.stored()}
	return h.agent()
}

// Reported is the revision that the report must still have for Send to write.
func Reported(seen Agent) int64 { return seen.reportRevision }

// Values are those of a host's keys at a revision.
type Values struct {
	Report, Claim, Order, FencerOrder string
	Revision                          int64
}

func (v Values) slots() map[slot]string {
	return map[slot]string{reportSlot: v.Report, claimSlot: v.Claim, orderSlot: v.Order, fenceSlot: v.FencerOrder}
}

// Holds says whether a session that believes in v is content to read back stored.
func (v Values) Holds(stored Values) bool {
	b := expected{written: records{report: v.Report, claim: v.Claim}, inbox: v.slots(), revision: v.Revision}
	return b.holds(stored.slots(), stored.Revision)
}

// Probe is a Mirror's.
type Probe struct{ probe }

// Listed starts over from the value that a listing had.
func (p *Probe) Listed(value string) { p.probe = probe{lastSeen: value} }

// Last returns the latest write.
func (p *Probe) Last() (value string, revision int64) { return p.last.value, p.last.revision }

// Sent takes in a write, what it replaced, and what etcd has at the revision of Last.
func (p *Probe) Sent(value string, revision int64, replaced, past string) error {
	return p.sent(write{value, revision}, replaced, past)
}

// See takes in a value from the watch.
func (p *Probe) See(value string) (echoed bool, _ error) { return p.see(value) }

// AtDeadline returns an error if the Mirror must list again.
func (p *Probe) AtDeadline() error { return p.atDeadline() }
