package lease

import (
	"errors"
	"slices"
)

// After a restore a lease still renews and a watch is merely silent. This file
// has what each side decides from the little that does show, with no I/O.

var (
	errWatchSilent = errors.New("etcd's watch fell silent, as it does after a wipe or a restore")
	errRewound     = errors.New("etcd went back in time, as it does after a wipe or a restore")
)

// expected is what a session takes etcd to hold of its host.
type expected struct {
	written  records
	inbox    map[slot]string
	revision int64
}

// holds says that a read-back found what the session expected.
func (b expected) holds(stored map[slot]string, revision int64) bool {
	return revision >= b.revision && stored[reportSlot] == b.written.report && stored[claimSlot] == b.written.claim &&
		!slices.ContainsFunc(watchedSlots, func(name slot) bool { return stored[name] != b.inbox[name] })
}

// probe is a Mirror's write whose echo on the watch proves that the watch is live.
type probe struct {
	// value is empty while no echo is due.
	value string
	// replaced is what etcd held before the write, and lastSeen what the watch
	// showed. If they differ, so do the two histories.
	replaced, lastSeen string
	last               write
}

type write struct {
	value    string
	revision int64
}

// sent takes in a write, what it replaced, and what etcd has at the revision of
// the write before it. That last shows another history even where a second
// coordinator's probe has made the watch look whole.
func (p *probe) sent(w write, replaced, past string) error {
	if past != p.last.value {
		return errRewound
	}
	p.value, p.replaced, p.last = w.value, replaced, w
	return nil
}

// see takes in a value from the watch. After an error the Mirror must list again.
func (p *probe) see(value string) (echoed bool, _ error) {
	echoed = p.value != "" && value == p.value
	if echoed && p.replaced != p.lastSeen {
		return false, errRewound
	}
	if p.lastSeen = value; echoed {
		p.value = ""
	}
	return echoed, nil
}

// atDeadline returns an error if the Mirror must list again.
func (p *probe) atDeadline() error {
	if p.value != "" {
		return errWatchSilent
	}
	return nil
}
