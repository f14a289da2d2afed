package openshift

import (
	"testing"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infra "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
)

func TestOnlyChecksThatCouldHarmAMachineThreatenIt(t *testing.T) {
	type check = machinev1.MachineHealthCheck
	template := func(kind string) func(*check, *machinev1.Machine) {
		return func(c *check, _ *machinev1.Machine) {
			c.Spec.RemediationTemplate = &corev1.ObjectReference{APIVersion: infra.GroupVersion.String(), Kind: kind}
		}
	}
	external := func(c *check, _ *machinev1.Machine) {
		c.Annotations = map[string]string{strategyAnnotation: externalStrategy}
	}
	for name, tc := range map[string]struct {
		edit func(*check, *machinev1.Machine)
		want bool
	}{
		"an empty selector takes all":      {func(*check, *machinev1.Machine) {}, true},
		"another pool's":                   {func(c *check, _ *machinev1.Machine) { c.Spec.Selector.MatchLabels = map[string]string{"pool": "b"} }, false},
		"no owner, so no deletion":         {func(_ *check, m *machinev1.Machine) { m.OwnerReferences = nil }, false},
		"by annotation":                    {external, false},
		"which spares no failed Machine":   {func(c *check, m *machinev1.Machine) { external(c, m); m.Status.Phase = new(machinev1.PhaseFailed) }, true},
		"nor one whose bootstrap may fail": {func(c *check, m *machinev1.Machine) { external(c, m); m.Spec.ProviderID = nil }, true},
		"by our template":                  {template("HostleaseRemediationTemplate"), false},
		"by another's":                     {template("Metal3RemediationTemplate"), true},
	} {
		c, m := &check{}, &machinev1.Machine{ObjectMeta: metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{Controller: new(true)}}}}
		m.Spec.ProviderID = new("provisioned")
		if tc.edit(c, m); threatens(c, m) != tc.want {
			t.Errorf("%s: want %t", name, tc.want)
		}
	}
}
