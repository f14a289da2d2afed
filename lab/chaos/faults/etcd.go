package faults

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/hostlease/hostlease/lab/chaos/fleet"
)

const etcdData part = "etcd"

var etcdFaults = []kind{
	{name: "wipe etcd", part: etcdData, weight: 2, onFleet: wipeEtcd},
	{name: "restore an old snapshot", part: etcdData, weight: 2, longest: 2 * tooLong, onFleet: restoreEtcd, external: true},
	{name: "compact etcd", part: "revisions", weight: 4, onFleet: compactEtcd, external: true},
}

func wipeEtcd(f *fleet.Fleet, _ *rand.Rand) func() {
	f.WipeEtcd()
	return nothing
}

// restoreEtcd takes the snapshot as it begins, and goes back to it as it ends.
func restoreEtcd(f *fleet.Fleet, _ *rand.Rand) func() {
	snapshot := f.Etcd.Snapshot()
	return func() { f.Etcd.Restore(snapshot) }
}

func compactEtcd(f *fleet.Fleet, _ *rand.Rand) func() {
	client := f.Etcd.Client()
	defer client.Close()
	ctx, cancel := context.WithTimeout(f.T.Context(), time.Minute)
	defer cancel()
	// A write first: no revision can be compacted twice.
	written, err := client.Put(ctx, "/chaos/compacted", "")
	f.Must(err)
	_, err = client.Compact(ctx, written.Header.Revision)
	f.Must(err)
	return nothing
}
