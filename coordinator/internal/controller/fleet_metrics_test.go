package controller

import (
	"testing"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

func TestAMaintenanceCountsInEveryPhase(t *testing.T) {
	for _, phase := range phases {
		h := &v1alpha1.Host{Spec: v1alpha1.HostSpec{Maintenance: &v1alpha1.Maintenance{}}, Status: v1alpha1.HostStatus{Phase: phase}}
		if !beingMaintained(h) {
			t.Errorf("a Host in maintenance that is %s raises alerts", phase)
		}
	}
}
