package lease

import (
	"crypto/sha256"
	"encoding/binary"
	"net/url"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	rootPrefix  = "/hostlease/"
	hostsPrefix = rootPrefix + "hosts/"
	probeKey    = rootPrefix + "probe"
)

// slot is one of a host's fixed keys.
type slot string

const (
	ownerSlot  slot = "owner"
	reportSlot slot = "report"
	claimSlot  slot = "claim"
	logSlot    slot = "log"

	// What the coordinator writes shares a prefix, so that one watch covers it.
	inboxSlots slot = "inbox/"
	orderSlot       = inboxSlots + "order"
	fenceSlot       = inboxSlots + "fence"
	noticeSlot      = inboxSlots + "notice"

	certificateSlot = inboxSlots + "certificate"
	gatesSlot       = inboxSlots + "gates"
	entriesSlot     = inboxSlots + "entries"
	logRequestSlot  = inboxSlots + "log"
)

// key escapes the name, so that no name reaches into another host's keys.
func key(host string, s slot) string {
	return hostsPrefix + url.PathEscape(host) + "/" + string(s)
}

func parseKey(k string) (host string, s slot, ok bool) {
	rest, ok := strings.CutPrefix(k, hostsPrefix)
	if !ok {
		return "", "", false
	}
	escaped, tail, ok := strings.Cut(rest, "/")
	host, err := url.PathUnescape(escaped)
	return host, slot(tail), ok && err == nil && url.PathEscape(host) == escaped
}

// leaseID derives a host's one lease from its name. It is positive and not
// zero, which etcd reads as "choose one".
func leaseID(host string) clientv3.LeaseID {
	sum := sha256.Sum256([]byte(key(host, ownerSlot)))
	return clientv3.LeaseID(binary.BigEndian.Uint64(sum[:])>>1 | 1) //nolint:gosec // the shift clears the sign
}
