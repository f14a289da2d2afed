// Package lease is the protocol between agents and the coordinator, and the
// only code that knows etcd's keys.
//
// An agent holds a [Presence]: one lease, with its [Report] and, while the host
// is free, its [Claim]. The coordinator holds a [Mirror] of every agent's
// records and sends each an [Order].
//
// Nothing here is durable. Both sides check that etcd still holds what they
// wrote and start over when it does not, so etcd may be compacted, wiped or
// restored at any moment. A record that is absent never means anything but
// "not known now".
package lease
