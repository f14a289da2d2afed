package openshift

import (
	"context"
	"fmt"
	"slices"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/store"
)

const (
	// platformNamespace is the one namespace that the platform's provider serves.
	platformNamespace = "openshift-machine-api"
	// approvalWindow runs from a Machine's creation.
	approvalWindow = 2 * time.Hour
)

// readPlatform is needed once: a cluster's platform never changes.
func (a *Adapter) readPlatform(ctx context.Context) error {
	if a.namespace != platformNamespace {
		return nil
	}
	var infrastructure configv1.Infrastructure
	if err := a.client.Get(ctx, client.ObjectKey{Name: "cluster"}, &infrastructure); store.Absent(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("read the cluster's platform: %w", err)
	}
	if s := infrastructure.Status.PlatformStatus; s != nil && s.Type != "" && s.Type != configv1.NonePlatformType && s.Type != configv1.ExternalPlatformType {
		a.otherProvider.Store(&s.Type)
	}
	return nil
}

// placed is view, and says if another provider would act on the Machine.
func (a *Adapter) placed(o *machinev1.Machine) *binding.Machine {
	m := view(o)
	if platform := a.otherProvider.Load(); m != nil && platform != nil {
		m.Misplaced = fmt.Sprintf("The %s platform's own provider acts on every Machine in %s, whatever its kind. Delete this Machine, and %s",
			*platform, platformNamespace, remedy(*platform))
	}
	return m
}

// remedy knows the platforms whose webhooks read every providerSpec as their own.
func remedy(platform configv1.PlatformType) string {
	if slices.Contains([]configv1.PlatformType{
		configv1.AWSPlatformType, configv1.AzurePlatformType, configv1.GCPPlatformType,
		configv1.NutanixPlatformType, configv1.PowerVSPlatformType, configv1.VSpherePlatformType,
	}, platform) {
		return "use Hostlease through Cluster API: this platform's webhooks reject Hostlease's OpenShift Machines in every namespace"
	}
	return "run Hostlease in a namespace of its own"
}

// platform sets the conditions that exist only while they are true.
func (c conditions) platform(o *machinev1.Machine, m *binding.Machine, s binding.MachineStatus) {
	c.flag(v1alpha1.Misplaced, m.Misplaced != "", "AnotherProvider", m.Misplaced)
	late := m.Host != "" && o.Status.NodeRef == nil && s.Failure == nil && !m.Deleting && s.Now.Sub(m.Created) > approvalWindow
	c.flag(v1alpha1.CSRApprovalNeeded, late, "ApprovalWindowPassed",
		"OpenShift approves a kubelet's certificate only within 2 hours of its Machine's creation. "+
			"Find the request of "+m.Host+" with 'oc get csr', and run 'oc adm certificate approve NAME'")
}
