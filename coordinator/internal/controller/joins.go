package controller

import (
	"slices"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lease"
)

// Hosts returns what the watch has delivered. Do not change them.
func (c *Controller) Hosts() []*v1alpha1.Host { return c.hosts.All() }

// KeysOf returns the keys that have knocked of late under a name, which need not have a Host.
func (c *Controller) KeysOf(host string) (keys []v1alpha1.PendingKey) {
	for _, k := range slices.Concat(c.mirror.Knocks(host), c.mirror.Refusals(host)) {
		if k.Cause == "" || k.Cause == lease.HostMissing {
			keys = append(keys, keyOf(k))
		}
	}
	return keys
}

func keyOf(k lease.Knock) v1alpha1.PendingKey {
	return v1alpha1.PendingKey{Fingerprint: k.Fingerprint, EnrollmentID: k.Enrolment, Address: k.Address, Identity: v1alpha1.Identity(k.Server)}
}
