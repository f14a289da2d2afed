package status

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/hostlease/hostlease/lease"
)

var states = []lease.State{
	lease.Idle, lease.InUse, lease.Provisioning, lease.Provisioned, lease.ProvisioningFailed,
	lease.Deprovisioning, lease.CleaningFailed, lease.JournalDamaged,
}

func (b *Board) registry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	flag := func(name, help string, labels prometheus.Labels, holds func(Status) bool) {
		opts := prometheus.GaugeOpts{Namespace: "hostlease", Subsystem: "agent", Name: name, Help: help, ConstLabels: labels}
		registry.MustRegister(prometheus.NewGaugeFunc(opts, func() float64 {
			if holds(b.latest.Load().Status) {
				return 1
			}
			return 0
		}))
	}
	flag("build_info", "Always 1.", prometheus.Labels{"version": Version()}, func(Status) bool { return true })
	flag("connected", "Whether the agent holds its lease in etcd.", nil, func(s Status) bool { return s.Connected })
	flag("ready", "Whether /readyz succeeds.", nil, func(s Status) bool { return s.Problem == "" })
	flag("claiming", "Whether the host bids for a Machine.", nil, func(s Status) bool { return s.Claiming })
	for _, state := range states {
		flag("state", "Whether the host is in this state.", prometheus.Labels{"state": string(state)},
			func(s Status) bool { return s.State == state })
	}
	registry.MustRegister(prometheus.CollectorFunc(b.collectTimings))
	return registry
}

// The steps are the journal's phases, so the label has few values.
var stepDuration = prometheus.NewDesc("hostlease_agent_step_duration_seconds",
	"How long each finished step of the latest provisioning and cleaning took.", []string{"step"}, nil)

func (b *Board) collectTimings(metrics chan<- prometheus.Metric) {
	for _, t := range b.latest.Load().Timings {
		metrics <- prometheus.MustNewConstMetric(stepDuration, prometheus.GaugeValue, t.Duration.Seconds(), t.Step)
	}
}
