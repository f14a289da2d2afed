package lease

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// These are written by a gate, so that the leader hears of every gate's knocks.
	// Refusals stand apart, or an older coordinator would offer them for approval.
	knockSlots   slot = "knock/"
	refusalSlots slot = "refusal/"

	// knocksPerTxn is within etcd's default limit of 128.
	knocksPerTxn = 64
)

// Cause is why the gate refuses a caller.
type Cause string

// The causes. The last two rest on a name that anybody can claim.
const (
	NewBoard      Cause = "newBoard"
	HostMissing   Cause = "hostMissing"
	KeyExpired    Cause = "keyExpired"
	KeySuperseded Cause = "keySuperseded"
	KeyRevoked    Cause = "keyRevoked"
	KeyOfOtherCA  Cause = "keyOfOtherCA"
	GateUntrusted Cause = "gateUntrusted"
)

// Knock is a caller that the gate keeps out.
type Knock struct {
	Host string `json:"-"`
	// Cause is empty for a key of our CA that waits for approval.
	Cause Cause `json:"cause,omitempty"`
	// Fingerprint names what can be approved: that key, one whose Host is missing, or a new board.
	Fingerprint string       `json:"fingerprint"`
	Enrolment   string       `json:"enrolment"`
	Address     string       `json:"address,omitempty"`
	Server      Introduction `json:"server,omitzero"`
}

func (k Knock) validate() error {
	if k.Cause == "" && (k.Fingerprint == "" || k.Enrolment == "") {
		return errors.New("it names no key")
	}
	return nil
}

func (k Knock) slot() slot {
	if k.Cause == "" {
		return knockSlots + slot(k.Fingerprint)
	}
	return refusalSlots + slot(k.Cause) + "/" + slot(k.Fingerprint)
}

// WriteKnocks stores knocks, which vanish after ttl unless they are written again.
func WriteKnocks(ctx context.Context, client *clientv3.Client, ttl time.Duration, knocks []Knock) error {
	granted, err := client.Grant(ctx, int64(ttl/time.Second))
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(knocks, knocksPerTxn) {
		var ops []clientv3.Op
		for _, k := range batch {
			value, err := encode(k.slot(), k)
			if err != nil {
				return err
			}
			ops = append(ops, clientv3.OpPut(key(k.Host, k.slot()), value, clientv3.WithLease(granted.ID)))
		}
		if _, err := client.Txn(ctx).Then(ops...).Commit(); err != nil {
			return err
		}
	}
	return nil
}

// knocks are one host's.
type knocks map[slot]Knock

func (all *knocks) set(name slot, kv *mvccpb.KeyValue, deleted bool) {
	before, known := (*all)[name]
	delete(*all, name)
	if deleted || !strings.HasPrefix(string(name), string(knockSlots)) && !strings.HasPrefix(string(name), string(refusalSlots)) {
		return
	}
	k, err := decode[Knock](name, kv.Value)
	if err != nil { // a bad one is none, and its caller knocks again
		return
	}
	// Callers that take turns, or one behind several proxies, must not keep changing the Host.
	if known && k.Cause != "" {
		*k = before
	}
	if *all == nil {
		*all = knocks{}
	}
	(*all)[name] = *k
}

// dropRefusals is for when the agent has got in. A caller that is still refused knocks again.
func (all *knocks) dropRefusals() {
	maps.DeleteFunc(*all, func(_ slot, k Knock) bool { return k.Cause != "" })
}

// Knocks returns the keys that have knocked of late under a host's name, by fingerprint.
func (m *Mirror) Knocks(host string) []Knock { return m.knocksIn(host, knockSlots) }

// Refusals returns the other callers that were kept out of late, in a fixed order.
func (m *Mirror) Refusals(host string) []Knock { return m.knocksIn(host, refusalSlots) }

func (m *Mirror) knocksIn(host string, prefix slot) (list []Knock) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if h := m.hosts[host]; h != nil && len(h.knocks) > 0 {
		for _, name := range slices.Sorted(maps.Keys(h.knocks)) {
			if k := h.knocks[name]; strings.HasPrefix(string(name), string(prefix)) {
				k.Host = host
				list = append(list, k)
			}
		}
	}
	return list
}
