package settle

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/chaos/fleet"
	"github.com/hostlease/hostlease/lab/chaos/history"
)

// forOperators are the waits that the faults can rightly leave to an operator.
// Every other must end by itself: running its command would hide a fault.
var forOperators = []v1alpha1.Reason{v1alpha1.ReasonCordoned, v1alpha1.ReasonCleaningFailed, v1alpha1.ReasonUnknownBinding}

var quotedCommand = regexp.MustCompile(`run 'hostlease-coordinator ([^']+)'$`)

// Tend does an operator's round. It enrols the servers whose Hosts are gone,
// starts those that are off, runs the commands that conditions name, and deletes the Machines that failed.
func Tend(f *fleet.Fleet) {
	for _, s := range f.Servers {
		host := s.Object()
		if host == nil {
			f.Note(history.Advice, s.Name, "enroll")
			s.Enrol()
			continue
		}
		// An order to clean would wait for this host's agent until it lapses.
		if r := host.Spec.Request; s.Off() && (r == nil || r.Action == v1alpha1.ActionClean) {
			powerOn(f, s, host)
			continue
		}
		for _, c := range host.Status.Conditions {
			command := quotedCommand.FindStringSubmatch(c.Message)
			if command != nil && host.Spec.Request == nil && slices.Contains(forOperators, v1alpha1.Reason(c.Reason)) {
				result := f.CoordinatorCommand(strings.Fields(command[1])...)
				f.Note(history.Advice, s.Name, fmt.Sprintf("%s: %s: %s%s", c.Reason, command[1], result.Stdout, result.Stderr))
				break
			}
		}
	}
	for _, m := range f.Machines() {
		if state := m.State(); state.Failed && !state.Deleting {
			f.Note(history.Failure, m.Name, string(state.Conditions[v1alpha1.Provisioned].Reason))
			f.Remove(m)
		}
	}
}

// powerOn leaves a host alone that a remediation or a deletion has yet to see to.
func powerOn(f *fleet.Fleet, s *fleet.Server, host *v1alpha1.Host) {
	switch b := host.Spec.Binding; {
	case !meta.IsStatusConditionTrue(host.Status.Conditions, string(v1alpha1.Fenceable)):
		f.Note(history.Advice, s.Name, "press the power button")
		s.PressButton()
	case host.Spec.Remediation == nil && (b == nil || !f.Machine(b.Machine.Name).State().Deleting):
		f.Note(history.Advice, s.Name, "host power on")
		f.CoordinatorCommand("host", "power", "on", s.Name, "--wait=0s")
	}
}
