package controller

import (
	"math"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

var phases = []v1alpha1.Phase{
	v1alpha1.PhasePending, v1alpha1.PhaseEnrolled, v1alpha1.PhaseAvailable, v1alpha1.PhaseInUse, v1alpha1.PhaseProvisioning, v1alpha1.PhaseProvisioned,
	v1alpha1.PhaseDeprovisioning, v1alpha1.PhaseLost, v1alpha1.PhaseQuarantined, v1alpha1.PhaseOff,
}

var (
	hostsDesc    = prometheus.NewDesc("hostlease_hosts", "Hosts in each phase.", []string{"phase"}, nil)
	agentsDesc   = prometheus.NewDesc("hostlease_agents_connected", "Hosts whose agent holds its lease.", nil, nil)
	waitsDesc    = prometheus.NewDesc("hostlease_host_conditions_false", "Hosts on which a condition is false, by its reason.", []string{"condition", "reason"}, nil)
	deletionDesc = prometheus.NewDesc("hostlease_oldest_deletion_seconds", "How long the oldest deletion of a Machine or a Host has lasted.", nil, nil)
	expiryDesc   = prometheus.NewDesc("hostlease_certificate_expiry_seconds", "Time until the first host's certificate ends; +Inf if there is none.", nil, nil)
)

// fleetCollector sums the fleet up from the caches, at each scrape.
type fleetCollector struct{ *Controller }

func (fleetCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{hostsDesc, agentsDesc, waitsDesc, deletionDesc, expiryDesc} {
		out <- desc
	}
}

func (c fleetCollector) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	inPhase, waits := map[v1alpha1.Phase]float64{}, map[[2]string]float64{}
	agents, deletion, expiry := 0.0, 0.0, math.Inf(1)
	deleted := func(at time.Time) {
		if !at.IsZero() {
			deletion = max(deletion, time.Since(at).Seconds())
		}
	}
	for _, h := range c.hosts.All() {
		inPhase[h.Status.Phase]++
		if c.mirror.Agent(h.Name).Report != nil {
			agents++
		}
		for _, condition := range h.Status.Conditions {
			if condition.Status == metav1.ConditionFalse {
				waits[[2]string{condition.Type, condition.Reason}]++
			}
		}
		if h.DeletionTimestamp != nil {
			deleted(h.DeletionTimestamp.Time)
		}
		if at := h.Status.CertificateExpires; at != nil {
			expiry = min(expiry, time.Until(at.Time).Seconds())
		}
	}
	for _, ns := range c.namespaces() {
		for _, a := range ns.adapters {
			for _, m := range a.All() {
				deleted(m.DeletedAt)
			}
		}
	}
	for _, phase := range phases {
		gauge(hostsDesc, inPhase[phase], string(phase))
	}
	for labels, count := range waits {
		gauge(waitsDesc, count, labels[:]...)
	}
	gauge(agentsDesc, agents)
	gauge(deletionDesc, deletion)
	gauge(expiryDesc, expiry)
}
