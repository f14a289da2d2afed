package node

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestReleaseUndoesOnlyWhatTheMaintenanceDid(t *testing.T) {
	for name, before := range map[string]*corev1.Node{
		"plain":    {},
		"cordoned": {Spec: corev1.NodeSpec{Unschedulable: true}},
		"excluded": {ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{excludeLabel: "true"}}},
		"both":     {ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{excludeLabel: "true"}}, Spec: corev1.NodeSpec{Unschedulable: true}},
	} {
		n := before.DeepCopy()
		if hold(n); !inMaintenance(n) || n.Labels[excludeLabel] != "true" {
			t.Errorf("%s: not held: %+v", name, n.ObjectMeta)
		}
		cordon(n)
		if release(n); !equality.Semantic.DeepEqual(n, before) {
			t.Errorf("%s: got %+v, %+v", name, n.ObjectMeta, n.Spec)
		}
	}
}

func TestReleaseUndoesACordonThatReplacedAnothers(t *testing.T) {
	n := &corev1.Node{Spec: corev1.NodeSpec{Unschedulable: true}}
	hold(n)
	n.Spec.Unschedulable = false // as an upgrade's controller does when it is done
	cordon(n)
	if release(n); n.Spec.Unschedulable {
		t.Error("the Node stays cordoned")
	}
}
