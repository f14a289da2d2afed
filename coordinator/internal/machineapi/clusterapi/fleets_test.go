package clusterapi

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infra "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

func TestWhoServesAMachineWithAnotherFleetsStamp(t *testing.T) {
	type machine = infra.HostleaseMachine
	waiting := func(*machine) {}
	bound := func(o *machine) { o.Annotations[v1alpha1.HostAnnotation] = "h" }
	for name, tc := range map[string]struct {
		fleet         string
		state         func(*machine)
		granted, want bool
	}{
		"the fleet that grants, once it is given up": {"new", waiting, true, true},
		"no other fleet before that":                 {"new", func(o *machine) { o.Status.Conditions = nil }, true, false},
		"its own namespace's coordinator too":        {"team", waiting, true, true},
		"no fleet without a grant":                   {"new", waiting, false, false},
		"no other fleet once it has a host":          {"new", bound, true, false},
		"nor with a binding":                         {"new", func(o *machine) { o.Annotations[v1alpha1.BindingAnnotation] = "b" }, true, false},
		"nor with a providerID":                      {"new", func(o *machine) { o.Spec.ProviderID = "hostlease://h/b" }, true, false},
		"nor with addresses":                         {"new", func(o *machine) { o.Status.Addresses = []corev1.NodeAddress{{}} }, true, false},
		"its host's fleet, with no grant":            {"old", bound, false, true},
		"a command sees it":                          {"", bound, true, true},
	} {
		a, o := New(nil, "team"), &machine{}
		a.HostNamespace, a.Granted = tc.fleet, func() bool { return tc.granted }
		o.Annotations = map[string]string{v1alpha1.HostNamespaceAnnotation: "old"}
		o.Status.Conditions = []metav1.Condition{{Type: string(v1alpha1.Provisioned), Reason: string(v1alpha1.ReasonNotGranted)}}
		if tc.state(o); a.serves(o) != tc.want {
			t.Errorf("%s: served is %t", name, !tc.want)
		}
	}
}

func TestAnotherFleetsStatusIsNoEdit(t *testing.T) {
	before := &infra.HostleaseCluster{}
	status, paused := before.DeepCopy(), before.DeepCopy()
	status.ResourceVersion, status.Status.Conditions = "2", []metav1.Condition{{Type: "Ready"}}
	paused.Annotations = map[string]string{"cluster.x-k8s.io/paused": ""}
	if edited(before, status) || !edited(before, paused) {
		t.Errorf("a status counts as an edit: %t; a pause: %t", edited(before, status), edited(before, paused))
	}
}
