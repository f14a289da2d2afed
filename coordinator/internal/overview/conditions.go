package overview

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

const (
	// No Host has these two. They are worked out from its status.
	certificateValid v1alpha1.ConditionType = "CertificateValid"
	agentCurrent     v1alpha1.ConditionType = "AgentCurrent"

	// certificateWarning is that of the alert.
	certificateWarning = 14 * 24 * time.Hour
)

var (
	// troubleIfTrue are the conditions that exist to tell of something. All others tell of it by being false.
	troubleIfTrue = []v1alpha1.ConditionType{v1alpha1.Unreadable, v1alpha1.Misplaced, v1alpha1.CSRApprovalNeeded}

	harmless = map[v1alpha1.ConditionType][]v1alpha1.Reason{
		v1alpha1.Available: {v1alpha1.ReasonBound, v1alpha1.ReasonOff, v1alpha1.ReasonMaintenance, v1alpha1.ReasonDisconnected}, // AgentConnected has the cause
		v1alpha1.BMCReady:  {v1alpha1.ReasonNoBMC},
		v1alpha1.Fenceable: {v1alpha1.ReasonNoFencer},
	}

	// patience is how long work may go on before it counts as stuck.
	patience = map[v1alpha1.Reason]time.Duration{
		v1alpha1.ReasonProvisioning:   30 * time.Minute,
		v1alpha1.ReasonCleaning:       30 * time.Minute,
		v1alpha1.ReasonErasing:        7 * 24 * time.Hour,
		v1alpha1.ReasonErasingSystem:  15 * time.Minute,
		v1alpha1.ReasonDraining:       10 * time.Minute,
		v1alpha1.ReasonRequestPending: 10 * time.Minute,
		v1alpha1.ReasonNotClaiming:    time.Minute,
		v1alpha1.ReasonBIOSChecking:   5 * time.Minute,
		v1alpha1.ReasonBIOSApplying:   30 * time.Minute,
		v1alpha1.ReasonDeleting:       10 * time.Minute,
	}

	// ofMachines are ours. A Machine's other conditions repeat them, or are other controllers'.
	ofMachines = []v1alpha1.ConditionType{
		v1alpha1.Provisioned, v1alpha1.Released, v1alpha1.SpecValid, v1alpha1.NodeLinked, v1alpha1.Unreadable, v1alpha1.Misplaced, v1alpha1.CSRApprovalNeeded,
	}
)

// urgency is lower for what is shown first.
func urgency(t v1alpha1.ConditionType) int {
	const anyOther = ""
	order := []v1alpha1.ConditionType{
		v1alpha1.Unreadable, v1alpha1.Provisioned, v1alpha1.Released, v1alpha1.AgentConnected, v1alpha1.Available, certificateValid, anyOther, agentCurrent, v1alpha1.InMaintenance,
	}
	if !slices.Contains(order, t) {
		t = anyOther
	}
	return slices.Index(order, t)
}

// troubles returns the conditions that tell of something, without those that only repeat another.
func troubles(all []metav1.Condition) (found []metav1.Condition) {
	byUrgency := func(a, b metav1.Condition) int {
		return cmp.Compare(urgency(v1alpha1.ConditionType(a.Type)), urgency(v1alpha1.ConditionType(b.Type)))
	}
	for _, c := range slices.SortedStableFunc(slices.Values(all), byUrgency) {
		t := v1alpha1.ConditionType(c.Type)
		wrong := t == v1alpha1.InMaintenance || (c.Status == metav1.ConditionTrue) == slices.Contains(troubleIfTrue, t)
		repeated := slices.ContainsFunc(found, func(other metav1.Condition) bool {
			return other.Reason == c.Reason && strings.HasPrefix(other.Message, c.Message)
		})
		if wrong && !repeated && !slices.Contains(harmless[t], v1alpha1.Reason(c.Reason)) {
			found = append(found, c)
		}
	}
	return found
}

// hostConditions leaves out what is expected of a host in its state, and adds what no condition says.
func hostConditions(h *v1alpha1.Host, now time.Time, newestAgent string) []metav1.Condition {
	all := slices.Clone(h.Status.Conditions)
	if expectedAway(h) {
		all = slices.DeleteFunc(all, func(c metav1.Condition) bool { return c.Reason == string(v1alpha1.ReasonDisconnected) })
	}
	// Available may have been false for months before this work began.
	c := meta.FindStatusCondition(all, string(v1alpha1.Available))
	if c != nil && (c.Reason == string(v1alpha1.ReasonCleaning) || c.Reason == string(v1alpha1.ReasonRequestPending)) {
		c.LastTransitionTime = ptr.Deref(h.Status.Step, v1alpha1.RunningStep{StartedAt: metav1.NewTime(now)}).StartedAt
	}
	if c != nil && h.Status.Erasure.Running && (c.Reason == string(v1alpha1.ReasonCleaning) || c.Reason == string(v1alpha1.ReasonDeleting)) {
		c.Reason = string(v1alpha1.ReasonErasing)
	}
	add := func(t v1alpha1.ConditionType, reason string, since metav1.Time, message string) {
		all = append(all, metav1.Condition{Type: string(t), Status: metav1.ConditionFalse, Reason: reason, Message: message, LastTransitionTime: since})
	}
	if end := h.Status.CertificateExpires; end != nil && end.Sub(now) < certificateWarning {
		add(certificateValid, "CertificateExpiring", *end, fmt.Sprintf(
			"Its certificate lasts until %s. A connected agent renews it. Once it has ended, run 'hostlease-coordinator enroll %s --out DIR --namespace %s' and install the files",
			end.UTC().Format(time.RFC3339), h.Name, h.Namespace))
	}
	if v := agentVersion(h); v != "" && v != newestAgent {
		add(agentCurrent, "MixedVersions", h.CreationTimestamp, fmt.Sprintf(
			"Its agent is %s. Upgrade the package on the hosts that 'kubectl -n %s get hosts.hostlease.io --field-selector \"status.agentVersion!=%s\"' lists", v, h.Namespace, newestAgent))
	}
	return all
}

// expectedAway says that the host is in maintenance, is free and off, or may be writing an image.
func expectedAway(h *v1alpha1.Host) bool {
	freeAndOff := h.Status.Phase == v1alpha1.PhaseOff && h.Spec.Binding == nil
	return meta.IsStatusConditionTrue(h.Status.Conditions, string(v1alpha1.InMaintenance)) || freeAndOff || h.Status.Phase == v1alpha1.PhaseProvisioning
}

// machineConditions leaves out what the Machine's Host shows. host may be nil.
func machineConditions(m Object, host *v1alpha1.Host) []metav1.Condition {
	var shown []metav1.Condition
	if host != nil && host.Spec.Binding != nil && host.Spec.Binding.ID == m.Annotations[v1alpha1.BindingAnnotation] {
		shown = host.Status.Conditions
	}
	return slices.DeleteFunc(slices.Clone(m.Conditions), func(c metav1.Condition) bool {
		onHost := meta.FindStatusCondition(shown, c.Type)
		return !slices.Contains(ofMachines, v1alpha1.ConditionType(c.Type)) || onHost != nil && onHost.Reason == c.Reason
	})
}

// agentVersion may stand in a command that is offered, so a host's text counts only if it looks like a version.
func agentVersion(h *v1alpha1.Host) string {
	if v := h.Status.AgentVersion; v == "" || versionForm.MatchString(v) {
		return v
	}
	return "other"
}

var versionForm = regexp.MustCompile(`^[\w.+()-]{1,64}$`)

// newestVersion takes the commonest where it cannot tell.
func newestVersion(counts map[string]int) (newest string) {
	highest := version.MajorMinor(0, 0)
	for _, text := range commonestFirst(counts) {
		if v, err := version.ParseSemantic(text); err == nil && v.GreaterThan(highest) {
			highest, newest = v, text
		}
		newest = cmp.Or(newest, text)
	}
	return newest
}

func commonestFirst(counts map[string]int) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
}
