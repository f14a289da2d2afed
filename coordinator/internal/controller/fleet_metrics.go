package controller

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/lifecycle"
)

var phases = []v1alpha1.Phase{
	v1alpha1.PhasePending, v1alpha1.PhaseEnrolled, v1alpha1.PhaseAvailable, v1alpha1.PhaseInUse, v1alpha1.PhaseProvisioning, v1alpha1.PhaseProvisioned,
	v1alpha1.PhaseFailed, v1alpha1.PhaseUnreachable, v1alpha1.PhaseDeprovisioning, v1alpha1.PhaseLost, v1alpha1.PhaseQuarantined, v1alpha1.PhaseOff,
	v1alpha1.PhaseMaintenance, v1alpha1.PhaseInstalling,
}

var (
	hostsDesc        = prometheus.NewDesc("hostlease_hosts", "Hosts in each phase.", []string{"phase"}, nil)
	agentsDesc       = prometheus.NewDesc("hostlease_agents_connected", "Hosts whose agent holds its lease.", nil, nil)
	waitsDesc        = prometheus.NewDesc("hostlease_host_conditions_false", "Hosts on which a condition is false, by its reason, without those in maintenance.", []string{"condition", "reason"}, nil)
	deletionDesc     = prometheus.NewDesc("hostlease_oldest_deletion_seconds", "How long the oldest deletion of a Machine or a Host has lasted.", nil, nil)
	expiryDesc       = prometheus.NewDesc("hostlease_certificate_expiry_seconds", "Time until the first host's certificate ends; +Inf if there is none.", nil, nil)
	absenceDesc      = prometheus.NewDesc("hostlease_longest_agent_absence_seconds", "The longest time that an agent has been away with no known cause.", nil, nil)
	provisioningDesc = prometheus.NewDesc("hostlease_longest_provisioning_seconds", "The longest time that a host has been provisioning, less its time to erase disks.", nil, nil)
	versionsDesc     = prometheus.NewDesc("hostlease_agents_by_version", "Hosts by the version that their agent reported last.", []string{"version"}, nil)
)

// fleetCollector sums the fleet up from the caches, at each scrape.
type fleetCollector struct {
	*Controller
	versions *versionLabels
}

func (fleetCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{hostsDesc, agentsDesc, waitsDesc, deletionDesc, expiryDesc, absenceDesc, provisioningDesc, versionsDesc} {
		out <- desc
	}
}

func (c fleetCollector) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	inPhase, waits := map[v1alpha1.Phase]float64{}, map[[2]string]float64{}
	agents, deletion, expiry := 0.0, 0.0, math.Inf(1)
	var absence, provisioning time.Duration
	versions := map[string]float64{}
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
		if version := h.Status.AgentVersion; version != "" {
			versions[version]++
		}
		if h.DeletionTimestamp != nil {
			deleted(h.DeletionTimestamp.Time)
		}
		if at := h.Status.CertificateExpires; at != nil {
			expiry = min(expiry, time.Until(at.Time).Seconds())
		}
		if beingMaintained(h) { // somebody is at it, so nothing about it is news
			continue
		}
		absence, provisioning = max(absence, unexplainedAbsence(h)), max(provisioning, provisioningTime(h))
		for _, condition := range h.Status.Conditions {
			if condition.Status == metav1.ConditionFalse {
				waits[[2]string{condition.Type, condition.Reason}]++
			}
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
	for version, count := range c.versions.bound(versions) {
		gauge(versionsDesc, count, version)
	}
	gauge(agentsDesc, agents)
	gauge(absenceDesc, absence.Seconds())
	gauge(provisioningDesc, provisioning.Seconds())
	gauge(deletionDesc, deletion)
	gauge(expiryDesc, expiry)
}

// beingMaintained also holds in a phase that comes first, such as Off, and while the host resumes.
func beingMaintained(h *v1alpha1.Host) bool {
	return h.Spec.Maintenance != nil || h.Status.Phase == v1alpha1.PhaseMaintenance
}

// unexplainedAbsence is zero for an agent that nobody expects, or whose absence another alert covers.
func unexplainedAbsence(h *v1alpha1.Host) time.Duration {
	c := meta.FindStatusCondition(h.Status.Conditions, string(v1alpha1.AgentConnected))
	if c == nil || c.Status != metav1.ConditionFalse {
		return 0
	}
	neverCame := h.Spec.JournalID == ""
	byPhase := slices.Contains([]v1alpha1.Phase{v1alpha1.PhaseOff, v1alpha1.PhaseLost, v1alpha1.PhasePending}, h.Status.Phase)
	byReason := slices.Contains([]v1alpha1.Reason{v1alpha1.ReasonForeignCA, v1alpha1.ReasonEtcdUnavailable}, v1alpha1.Reason(c.Reason))
	reinstalling := provisioningCondition(h) != nil
	if neverCame || h.Spec.Cordoned || byPhase || byReason || reinstalling {
		return 0
	}
	return time.Since(c.LastTransitionTime.Time)
}

// provisioningTime leaves out the time that the lost clock allows for an erase.
func provisioningTime(h *v1alpha1.Host) time.Duration {
	c := provisioningCondition(h)
	if c == nil {
		return 0
	}
	f := lifecycle.Facts{HostFacts: binding.HostFacts{Host: h}}
	return time.Since(c.LastTransitionTime.Time) - f.EraseAllowance()
}

// provisioningCondition is nil unless the host is at work on its Machine.
func provisioningCondition(h *v1alpha1.Host) *metav1.Condition {
	c := meta.FindStatusCondition(h.Status.Conditions, string(v1alpha1.Provisioned))
	if c == nil || c.Reason != string(v1alpha1.ReasonProvisioning) {
		return nil
	}
	return c
}

const (
	maxVersions  = 32
	otherVersion = "other"
)

var versionForm = regexp.MustCompile(`^[\w.+()-]{1,64}$`)

// versionLabels are the versions that have had a series. It forgets none, since
// an agent that kept changing its text would otherwise keep making new series.
type versionLabels struct {
	mu   sync.Mutex
	seen sets.Set[string]
}

// bound gives the commonest versions the labels that are left, and counts the rest as otherVersion.
func (v *versionLabels) bound(counts map[string]float64) map[string]float64 {
	v.mu.Lock()
	defer v.mu.Unlock()
	bounded := map[string]float64{otherVersion: 0}
	commonestFirst := func(a, b string) int { return cmp.Compare(counts[b], counts[a]) }
	for _, version := range slices.SortedFunc(maps.Keys(counts), commonestFirst) {
		label := otherVersion
		if v.seen.Has(version) || v.seen.Len() < maxVersions && versionForm.MatchString(version) {
			v.seen.Insert(version)
			label = version
		}
		bounded[label] += counts[version]
	}
	return bounded
}
