package clusterapi

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

func TestWhichHooksKeepAHostFromBeingFenced(t *testing.T) {
	const preDrain, preTerminate = clusterv1.PreDrainDeleteHookAnnotationPrefix, clusterv1.PreTerminateDeleteHookAnnotationPrefix
	for hook, want := range map[string]bool{
		preTerminate + "/kcp-cleanup":  false,
		preTerminate + "/rke2-cleanup": false,
		preTerminate + "/disk-cleanup": true,
		preDrain + "/quorum":           true,
	} {
		var m binding.Machine
		New(nil, "ns").describeDrain(&m, &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{hook: ""}}})
		if m.HasHooks != want || len(m.PreDrainHooks)+len(m.PreTerminateHooks) != 1 {
			t.Errorf("%s: got %+v, want HasHooks %t, and the cleaning held", hook, m, want)
		}
	}
}

func TestOnlyADrainThatCoreSawThroughCounts(t *testing.T) {
	now := metav1.Now()
	for name, tc := range map[string]struct {
		record *clusterv1.MachineDeletionStatus
		want   string
	}{
		"it never began":       {nil, ""},
		"it was cut short":     {&clusterv1.MachineDeletionStatus{NodeDrainStartTime: now, WaitForPreTerminateHookStartTime: now}, ""},
		"it was excluded":      {&clusterv1.MachineDeletionStatus{WaitForNodeVolumeDetachStartTime: now}, ""},
		"the volumes followed": {&clusterv1.MachineDeletionStatus{NodeDrainStartTime: now, WaitForNodeVolumeDetachStartTime: now}, "n"},
	} {
		var m binding.Machine
		New(nil, "ns").describeDrain(&m, &clusterv1.Machine{Status: clusterv1.MachineStatus{NodeRef: clusterv1.MachineNodeReference{Name: "n"}, Deletion: tc.record}})
		if m.Drain.DrainedNode != tc.want {
			t.Errorf("%s: got %q, want %q", name, m.Drain.DrainedNode, tc.want)
		}
	}
}
