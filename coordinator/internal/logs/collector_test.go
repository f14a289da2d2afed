package logs

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

func TestAnAgentCannotChooseWhereItsLogsGo(t *testing.T) {
	grants := binding.Grants{"granted": {{Selector: labels.Everything()}}, "elsewhere": {{Selector: labels.Nothing()}}}
	for claimed, want := range map[string]string{"granted": "granted", "elsewhere": "fleet", "kube-system": "fleet", binding.UnknownTenant: "fleet", "": "fleet"} {
		h := &v1alpha1.Host{ObjectMeta: metav1.ObjectMeta{Namespace: "fleet"}}
		h.Spec.LastKnown = &v1alpha1.LastKnown{LastTenant: &v1alpha1.Tenant{Namespace: claimed}}
		if got, _ := queryFor(h, &lease.Report{State: lease.Idle}, grants); got != want {
			t.Errorf("after the tenant %q they go to %q, want %q", claimed, got, want)
		}
	}
}
