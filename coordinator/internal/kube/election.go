package kube

// ElectionLease names the Lease that the leading coordinator renews, in the namespace of the Hosts.
const ElectionLease = "hostlease-coordinator"
