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
var forOperators = []v1alpha1.Reason{v1alpha1.ReasonCordoned, v1alpha1.ReasonCleaningFailed, v1alpha1.ReasonUnknownBinding, v1alpha1.ReasonRepeatedFailures}

var quotedCommand = regexp.MustCompile(`run 'hostlease-coordinator ([^']+)'$`)

// Tend does an operator's round of all that no fault has it overlook. It sees to
// each server, and deletes the Machines that failed or lost their HostleaseMachine.
func Tend(f *fleet.Fleet) {
	for _, s := range f.Servers {
		if !f.Overlooked(s.Name) {
			tendServer(f, s)
		}
	}
	for _, m := range f.Machines() {
		switch state := m.State(); {
		case f.Overlooked(m.Name):
		case state.Failed && !state.Deleting:
			f.Note(history.Failure, m.Name, string(state.Conditions[v1alpha1.Provisioned].Reason))
			f.Remove(m)
		case state.HolderDeleting && f.Bereft(m):
			f.Note(history.Advice, m.Name, "delete a Machine whose HostleaseMachine was deleted")
			f.Remove(m)
		}
	}
}

// tendServer takes at most one step.
func tendServer(f *fleet.Fleet, s *fleet.Server) {
	run := func(why string, args ...string) {
		result := f.CoordinatorCommand(args...)
		f.Note(history.Advice, s.Name, fmt.Sprintf("%s: %s: %s%s", why, strings.Join(args, " "), result.Stdout, result.Stderr))
		if strings.Contains(result.Stderr, "run 'kubectl delete node "+s.Name+"'") {
			f.DeleteNode(s.Host)
		}
	}
	switch host := s.Object(); {
	case s.Retired() && (host == nil || host.DeletionTimestamp == nil):
		f.Note(history.Advice, s.Name, fmt.Sprint("enroll: ", s.Enrol()))
	case host == nil, host.Labels[fleet.RoleLabel] == "": // enroll makes a bare one if it finds none
		f.Note(history.Advice, s.Name, "apply: "+s.Apply().Stderr)
	// An order to clean would wait for this host's agent until it lapses.
	case s.Off() && (host.Spec.Request == nil || host.Spec.Request.Action == v1alpha1.ActionClean):
		powerOn(f, s, host)
	case host.Status.Phase == v1alpha1.PhasePending:
		run("host approve", "host", "approve", s.Name)
	case s.Condition(v1alpha1.Released).Reason == v1alpha1.ReasonMachineInUse:
		run("host keep", "host", "keep", s.Name)
	case host.Spec.Request == nil:
		for _, c := range host.Status.Conditions {
			if command := quotedCommand.FindStringSubmatch(c.Message); command != nil && slices.Contains(forOperators, v1alpha1.Reason(c.Reason)) {
				run(c.Reason, strings.Fields(command[1])...)
				break
			}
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
