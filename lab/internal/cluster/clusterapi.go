package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/hostlease/hostlease/lab/internal/isolate"
	"github.com/hostlease/hostlease/lab/internal/process"
	"github.com/hostlease/hostlease/lab/internal/tools"
)

// ExternalControlPlane is the kind in packaging/clusterctl for a Cluster's controlPlaneRef.
var ExternalControlPlane = metav1.GroupVersionKind{
	Group: "controlplane.cluster.x-k8s.io", Version: "v1beta2", Kind: "ExternalControlPlane",
}

// managers maps each of Cluster API's managers to its folder in upstream's module.
var managers = map[tools.Tool]string{
	tools.ClusterAPICore:      "core",
	tools.KubeadmBootstrap:    "bootstrap/kubeadm",
	tools.KubeadmControlPlane: "controlplane/kubeadm",
}

// firstWebhookPort is below the kernel's own range. A manager listens on all
// addresses, so any outgoing connection could take a port from there before it.
const firstWebhookPort = 19443

var managersStarted atomic.Int32

// startClusterAPI runs the managers that clusterctl init would, with processes for Pods.
func (c *Cluster) startClusterAPI(ctx context.Context) error {
	if !isolate.Inside() {
		return errors.New("Cluster API's webhooks listen on all interfaces; call isolate.Enter first")
	}
	source, err := tools.ClusterAPISource()
	if err != nil {
		return err
	}
	for tool, folder := range managers {
		if err := c.startManager(ctx, tool, filepath.Join(source, folder)); err != nil {
			return fmt.Errorf("%s: %w", tool, err)
		}
	}
	return nil
}

func (c *Cluster) installClusterAPICRDs(context.Context) error {
	source, err := tools.ClusterAPISource()
	if err != nil {
		return err
	}
	root, err := tools.Checkout()
	if err != nil {
		return err
	}
	read := envtest.CRDInstallOptions{ErrorIfPathMissing: true, Paths: []string{filepath.Join(root, "packaging", "clusterctl", "external-control-plane.yaml")}}
	for _, folder := range managers {
		read.Paths = append(read.Paths, filepath.Join(source, folder, "config", "crd", "bases"))
	}
	if err := envtest.ReadCRDFiles(&read); err != nil {
		return err
	}
	for _, crd := range read.CRDs {
		// With one version, nothing needs converting.
		crd.Spec.Versions = slices.DeleteFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return !v.Storage })
		metav1.SetMetaDataLabel(&crd.ObjectMeta, clusterv1.GroupVersion.String(), crd.Spec.Versions[0].Name)
		metav1.SetMetaDataLabel(&crd.ObjectMeta, "clusterctl.cluster.x-k8s.io", "")
	}
	if _, err := envtest.InstallCRDs(c.Config, envtest.CRDInstallOptions{CRDs: read.CRDs, MaxTime: startTimeout}); err != nil {
		return fmt.Errorf("install Cluster API's CRDs: %w", err)
	}
	return nil
}

// startManager runs one manager, and points the API server at its webhooks.
func (c *Cluster) startManager(ctx context.Context, tool tools.Tool, source string) error {
	webhooks := envtest.WebhookInstallOptions{
		Paths: []string{filepath.Join(source, "config", "webhook", "manifests.yaml")}, LocalServingHost: c.webhookHost().String(), MaxTime: startTimeout,
		LocalServingPort: firstWebhookPort + int(managersStarted.Add(1)),
	}
	if err := webhooks.PrepWithoutInstalling(); err != nil {
		return err
	}
	certs := filepath.Join(c.Dir, string(tool)+"-certs")
	if err := os.Rename(webhooks.LocalServingCertDir, certs); err != nil {
		return err
	}
	// Upstream gives them their prefixes with kustomize.
	for _, hook := range webhooks.MutatingWebhooks {
		hook.Name = string(tool)
	}
	for _, hook := range webhooks.ValidatingWebhooks {
		hook.Name = string(tool)
	}
	health, err := process.FreeAddress()
	if err != nil {
		return err
	}
	manager, err := c.run(ctx, tool, "--diagnostics-address=0", "--health-addr="+health,
		fmt.Sprint("--webhook-port=", webhooks.LocalServingPort), "--webhook-cert-dir="+certs,
		"--skip-crd-migration-phases=StorageVersionMigration,CleanupManagedFields",
		"--feature-gates=ClusterTopology=true,ReconcilerRateLimiting=false") // the latter costs a second for each step of a Machine's life
	if err != nil {
		return err
	}
	if err := manager.WaitReady("http://" + health + "/readyz"); err != nil {
		return err
	}
	return webhooks.Install(c.Config)
}

// webhookHost is where the API server reaches the managers.
func (c *Cluster) webhookHost() netip.Addr {
	return cmp.Or(c.Address, netip.AddrFrom4([4]byte{127, 0, 0, 1}))
}
