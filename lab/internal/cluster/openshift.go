package cluster

import (
	"context"
	"fmt"
	"path/filepath"

	configv1 "github.com/openshift/api/config/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/lab/internal/process"
	"github.com/hostlease/hostlease/lab/internal/tools"
)

// machineAPICRDs finds OpenShift's CRDs in the module that the product is built with.
func machineAPICRDs() ([]string, error) {
	module, err := tools.ModuleDir("github.com/openshift/api")
	if err != nil {
		return nil, err
	}
	var paths []string
	for group, names := range map[string][]string{
		"machine/v1beta1": {"machines-Default", "machinesets-Default", "machinehealthchecks"},
		"config/v1":       {"infrastructures-Default", "dnses"},
	} {
		for _, name := range names {
			pattern := filepath.Join(module, group, "zz_generated.crd-manifests", "*_"+name+".crd.yaml")
			found, err := filepath.Glob(pattern)
			if err != nil || len(found) != 1 {
				return nil, fmt.Errorf("want one CRD at %s, found %d", pattern, len(found))
			}
			paths = append(paths, found[0])
		}
	}
	return paths, nil
}

// startMachineAPI runs machine-api-operator's controllers for all namespaces.
func (c *Cluster) startMachineAPI(ctx context.Context) error {
	if err := c.describePlatform(ctx); err != nil {
		return err
	}
	if _, err := c.run(ctx, tools.NodeLink); err != nil {
		return err
	}
	for tool, args := range map[tools.Tool][]string{
		tools.MachineSet:         {"--webhook-enabled=false"},
		tools.MachineHealthCheck: nil,
	} {
		health, err := process.FreeAddress()
		if err != nil {
			return err
		}
		controller, err := c.run(ctx, tool, append(args, "--metrics-bind-address=0", "--health-addr="+health)...)
		if err != nil {
			return err
		}
		if err := controller.WaitReady("http://" + health + "/readyz"); err != nil {
			return fmt.Errorf("%s: %w", tool, err)
		}
	}
	return nil
}

// describePlatform creates the objects without which machineset panics.
func (c *Cluster) describePlatform(ctx context.Context) error {
	singleton := metav1.ObjectMeta{Name: "cluster"}
	if err := c.Client.Create(ctx, &configv1.DNS{ObjectMeta: singleton}); err != nil {
		return err
	}
	infrastructure := &configv1.Infrastructure{ObjectMeta: singleton}
	if err := c.Client.Create(ctx, infrastructure); err != nil {
		return err
	}
	infrastructure.Status = configv1.InfrastructureStatus{
		PlatformStatus:         &configv1.PlatformStatus{Type: configv1.NonePlatformType},
		ControlPlaneTopology:   configv1.ExternalTopologyMode,
		InfrastructureTopology: configv1.HighlyAvailableTopologyMode,
	}
	return c.Client.Status().Update(ctx, infrastructure)
}
