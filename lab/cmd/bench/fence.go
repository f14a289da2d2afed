package main

import (
	"fmt"
	"time"

	infrav1 "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

const fenceRounds = 11

// benchFence measures from a remediation's creation to the taint, on a new dead host each time.
func benchFence(t lab.T, c *cluster.Cluster) {
	fmt.Printf("\nfrom the remediation's creation to the taint, %d rounds\n", fenceRounds)
	table := newTable()
	defer table.Flush()
	fmt.Fprintln(table, "BMC\tSECONDS")
	// The lost clock is short only so that the Hosts soon show that their leases have lapsed.
	l := lab.New(t, c, "fence", lab.Unproxied, lab.LeaderElection, lab.LostHostTimeout(4*time.Second))
	for i, protocol := range []lab.Protocol{lab.IPMI, lab.Redfish} {
		var hosts []*lab.Host
		for round := range fenceRounds {
			h := l.AddHost(fmt.Sprint("dead-", i, "-", round), lab.InChassis(protocol))
			l.WaitRunning(l.CreateMachine(h.Name))
			h.PowerOff()
			hosts = append(hosts, h)
		}
		fencer := l.AddHost(fmt.Sprint("fencer-", i), lab.Fences(hosts...))
		lab.Edit(l, fencer.Name, func(h *v1alpha1.Host) { h.Spec.Cordoned = true })
		var times []time.Duration
		for _, h := range hosts {
			l.WaitCondition(h, v1alpha1.AgentConnected, v1alpha1.ReasonDisconnected)
			l.WaitCondition(h, v1alpha1.Fenceable, v1alpha1.ReasonBMCReady)
			started := time.Now()
			l.Remediate(l.Machine(h.Name), infrav1.HostleaseRemediationSpec{})
			l.Wait("the taint", h.OutOfService)
			times = append(times, time.Since(started))
			l.WaitRemediation(l.Machine(h.Name), v1alpha1.RemediationWaiting)
		}
		fmt.Fprintf(table, "%s\t%s\n", protocol, spread(times))
	}
	// The other parts count every namespace's Hosts, and want the processors.
	l.CoordinatorCommand("uninstall")
	for _, h := range l.Hosts() {
		h.PowerOff()
		l.DeleteHost(h)
		l.DeleteMachine(l.Machine(h.Name))
		l.DeleteNode(h)
		if h.Chassis != nil {
			h.Chassis.Close()
		}
	}
	l.Coordinator.Stop()
}
