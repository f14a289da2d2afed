package lab

import (
	"net/netip"
	"net/url"
	"os"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/cluster"
)

const (
	// ClusterName names a Cluster API lab's Cluster, its HostleaseCluster and its control plane.
	ClusterName = "lab"
	// ZoneLabel is that Cluster's failureDomainLabel.
	ZoneLabel = corev1.LabelTopologyZone
)

// OwnWorkload gives a Cluster API lab a second API server, for its Nodes.
func OwnWorkload(s *settings) { s.ownWorkload = true }

// NoCluster leaves it to the test to create a Cluster API lab's Cluster.
func NoCluster(s *settings) { s.noCluster = true }

// startAnother starts a cluster that ends with the test.
func startAnother(t T, beside *cluster.Cluster, apis ...cluster.MachineAPI) *cluster.Cluster {
	t.Helper()
	c, err := beside.StartAnother(t.Context(), apis...)
	if err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(func() {
		if err := c.Stop(); err != nil {
			t.Errorf("stop the cluster in %s: %v", c.Dir, err)
		}
	})
	return c
}

// KillWorkloadAPI ends the API server from OwnWorkload, so that it refuses connections.
func (l *Lab) KillWorkloadAPI() {
	l.t.Helper()
	l.signalWorkloadAPI(syscall.SIGKILL)
}

// FreezeWorkloadAPI stops the API server from OwnWorkload, so that calls to it hang.
func (l *Lab) FreezeWorkloadAPI() {
	l.t.Helper()
	l.signalWorkloadAPI(syscall.SIGSTOP)
}

func (l *Lab) signalWorkloadAPI(signal syscall.Signal) {
	l.t.Helper()
	if !l.settings.ownWorkload {
		l.t.Fatalf("other labs use this API server; give the option OwnWorkload")
	}
	l.workloadDown = true
	l.Must(l.Workload.SignalAPIServer(signal))
}

// setUp describes the Workload as a Cluster whose control plane is somebody else's.
func (l clusterAPI) setUp() {
	l.t.Helper()
	if !l.settings.noCluster {
		l.createExternalCluster()
		l.WaitCluster()
	}
}

func (l clusterAPI) createExternalCluster() {
	l.t.Helper()
	// A worker needs only the certificate, but upstream insists on a key.
	l.createClusterSecret("ca", map[string][]byte{corev1.TLSCertKey: l.Workload.Config.CAData, corev1.TLSPrivateKeyKey: []byte("unused")})
	kind := cluster.ExternalControlPlane
	controlPlane := &unstructured.Unstructured{}
	controlPlane.SetGroupVersionKind(schema.GroupVersionKind(kind))
	controlPlane.SetNamespace(l.Namespace)
	controlPlane.SetName(ClusterName)
	l.Create(controlPlane)
	l.createCluster(kind.Kind)
}

// CreateKubeadmCluster creates a Cluster with a KubeadmControlPlane of one, and
// returns that Machine. The Workload stands for the API server that it would
// run. It needs the option NoCluster.
func (l *Lab) CreateKubeadmCluster(config bootstrapv1.KubeadmConfigSpec) *Machine {
	l.t.Helper()
	api := clusterAPI{l}
	api.createMachineTemplate(ClusterName, template{})
	controlPlane := &controlplanev1.KubeadmControlPlane{ObjectMeta: l.Meta(ClusterName), Spec: controlplanev1.KubeadmControlPlaneSpec{
		Replicas: new(int32(1)), Version: KubernetesVersion, KubeadmConfigSpec: config,
	}}
	controlPlane.Spec.MachineTemplate.Spec.InfrastructureRef = infrastructureRef("HostleaseMachineTemplate", ClusterName)
	l.Create(controlPlane)
	api.createCluster("KubeadmControlPlane")
	l.WaitCluster()

	var machines []*Machine
	l.Wait("the control plane's first Machine", func() bool {
		machines = l.machines(&clusterv1.MachineList{}, client.MatchingLabels{clusterv1.MachineControlPlaneLabel: ""})
		return len(machines) > 0
	})
	return machines[0]
}

// CreateClusterWithoutControlPlaneProvider creates a Cluster whose control plane
// is its Machines with the option AsControlPlane. It needs the option NoCluster.
func (l *Lab) CreateClusterWithoutControlPlaneProvider() {
	l.t.Helper()
	clusterAPI{l}.createCluster("")
	l.WaitCluster()
}

func (l clusterAPI) createCluster(controlPlaneKind string) {
	l.t.Helper()
	kubeconfig, err := os.ReadFile(l.Workload.Kubeconfig)
	l.Must(err)
	// Before the Cluster, since core takes 30 s to look again.
	l.createClusterSecret("kubeconfig", map[string][]byte{"value": kubeconfig})

	server, err := url.Parse(l.Workload.Config.Host)
	l.Must(err)
	endpoint, err := netip.ParseAddrPort(server.Host)
	l.Must(err)
	ours := &infrav1.HostleaseCluster{ObjectMeta: l.Meta(ClusterName)}
	ours.Spec.FailureDomainLabel = ZoneLabel
	ours.Spec.ControlPlaneEndpoint.Host, ours.Spec.ControlPlaneEndpoint.Port = endpoint.Addr().String(), int32(endpoint.Port())
	l.Create(ours)
	spec := clusterv1.ClusterSpec{InfrastructureRef: infrastructureRef("HostleaseCluster", ClusterName)}
	if controlPlaneKind != "" {
		spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{APIGroup: controlplanev1.GroupVersion.Group, Kind: controlPlaneKind, Name: ClusterName}
	}
	l.Create(&clusterv1.Cluster{ObjectMeta: l.Meta(ClusterName), Spec: spec})
}

// WaitCluster waits until Cluster API's core has seen the Cluster's infrastructure provisioned.
func (l *Lab) WaitCluster() {
	l.t.Helper()
	l.Wait("the infrastructure of the Cluster in "+l.Namespace, func() bool {
		return ptr.Deref(Get[clusterv1.Cluster](l, ClusterName).Status.Initialization.InfrastructureProvisioned, false)
	})
}

func (l clusterAPI) createClusterSecret(purpose string, data map[string][]byte) {
	l.t.Helper()
	secret := &corev1.Secret{ObjectMeta: l.Meta(ClusterName + "-" + purpose), Data: data}
	secret.Labels = map[string]string{clusterv1.ClusterNameLabel: ClusterName} // upstream sees no others
	l.Create(secret)
}
