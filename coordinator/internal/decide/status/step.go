package status

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/lifecycle"
	"github.com/hostlease/hostlease/lease"
)

const maxStepBytes = 128

// StepName says what the host is at, as in "running the provision hook", or returns "".
func StepName(f *lifecycle.Facts) string {
	r := f.Agent.Report
	switch {
	case f.Etcd != nil, f.Obstacle() != "":
	case r == nil && f.ReinstallProgress() != "" && !f.Power.Off:
		return "writing the image and restarting"
	case f.Reports(lease.Provisioning), f.Reports(lease.Deprovisioning), f.CleanRunning():
		name, _, _ := strings.Cut(r.Message, ",") // a download's progress or an earlier try's output follows
		return lease.Message(binding.Quote(name), maxStepBytes)
	}
	return ""
}

// withStep adds a long step to the conditions that wait for it.
func (f *Facts) withStep(conditions []binding.Condition) []binding.Condition {
	waitsForHost := []v1alpha1.Reason{v1alpha1.ReasonProvisioning, v1alpha1.ReasonCleaning, v1alpha1.ReasonBound}
	for i, c := range conditions {
		if s := f.Step; s != nil && slices.Contains(waitsForHost, c.Reason) {
			conditions[i].Message += fmt.Sprintf(". It has been %s for over %s, since %s",
				s.Name, duration.HumanDuration(s.Over.Duration), s.StartedAt.UTC().Format(time.RFC3339))
		}
	}
	return conditions
}
