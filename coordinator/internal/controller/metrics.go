package controller

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"k8s.io/apimachinery/pkg/util/sets"
)

// metrics have no label per Host or Machine, so their number is bounded.
type metrics struct {
	registry *prometheus.Registry
	steps    *prometheus.CounterVec
	errors   prometheus.Counter
	// failedBootstraps counts what a gauge would miss between two scrapes.
	failedBootstraps prometheus.Counter
	leader           prometheus.Gauge
}

func newMetrics(c *Controller) *metrics {
	opts := func(name, help string) prometheus.Opts {
		return prometheus.Opts{Namespace: "hostlease", Name: name, Help: help}
	}
	m := &metrics{
		registry: prometheus.NewRegistry(),
		steps:    prometheus.NewCounterVec(prometheus.CounterOpts(opts("steps_total", "Steps carried out.")), []string{"step"}),
		errors:   prometheus.NewCounter(prometheus.CounterOpts(opts("errors_total", "Steps that failed and will be tried again, without write conflicts."))),
		leader:   prometheus.NewGauge(prometheus.GaugeOpts(opts("leader", "1 if this coordinator is the one that acts."))),

		failedBootstraps: prometheus.NewCounter(prometheus.CounterOpts(opts("bootstrap_failures_total", "Machines whose provisioning failed on their host."))),
	}
	m.registry.MustRegister(m.steps, m.errors, m.leader, m.failedBootstraps,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		fleetCollector{c, &versionLabels{seen: sets.New[string]()}},
		prometheus.NewGaugeFunc(prometheus.GaugeOpts(opts("machines_waiting", "Machines that no host fits.")),
			func() float64 { return float64(c.loop.Waiting()) }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts(opts("etcd_writable", "1 while etcd is writable and its watch is live.")),
			func() float64 {
				if c.mirror.Err() != nil {
					return 0
				}
				return 1
			}),
	)
	return m
}

// Metrics returns what /metrics serves.
func (c *Controller) Metrics() prometheus.Gatherer { return c.metrics.registry }
