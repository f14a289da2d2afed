package e2e

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

// writtenFleet is a namespace of Hosts that no coordinator serves, so its objects stay as the test writes them.
type writtenFleet struct {
	*lab.Lab
	t    *testing.T
	name string
}

func newWrittenFleet(t *testing.T) writtenFleet {
	f := writtenFleet{Lab: lab.Start(t), t: t}
	f.name = f.addNamespace("fleet")
	return f
}

func (f writtenFleet) addNamespace(suffix string) string {
	name := f.Namespace + "-" + suffix
	f.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	return name
}

func (f writtenFleet) addHost(name string, labels map[string]string, spec v1alpha1.HostSpec) *v1alpha1.Host {
	h := &v1alpha1.Host{ObjectMeta: metav1.ObjectMeta{Namespace: f.name, Name: name, Labels: labels}, Spec: spec}
	f.Create(h)
	return h
}

func (f writtenFleet) addGrant(name string, spec v1alpha1.HostGrantSpec) *v1alpha1.HostGrant {
	g := &v1alpha1.HostGrant{ObjectMeta: metav1.ObjectMeta{Namespace: f.name, Name: name}, Spec: spec}
	f.Create(g)
	return g
}

func (f writtenFleet) reread(o client.Object) {
	f.Must(f.Cluster.Client.Get(f.t.Context(), client.ObjectKeyFromObject(o), o))
}

// want runs a command, and returns all that it printed.
func (f writtenFleet) want(exitCode int, args ...string) string {
	f.t.Helper()
	result := f.CoordinatorCommand(append(args, "--namespace="+f.name)...)
	if result.ExitCode != exitCode {
		f.t.Fatalf("%v: got %+v, want the exit code %d", args, result, exitCode)
	}
	return result.Stdout + result.Stderr
}

func boundToTeam(namespace string) v1alpha1.HostSpec {
	return v1alpha1.HostSpec{Binding: &v1alpha1.Binding{
		ID: "binding", Stage: v1alpha1.StageBound,
		Machine: v1alpha1.MachineReference{Kind: v1alpha1.ClusterAPIMachine, Namespace: namespace, Name: "m", ID: "machine"},
	}}
}

func keptForTeam(namespace string) v1alpha1.HostSpec {
	return v1alpha1.HostSpec{LastKnown: &v1alpha1.LastKnown{KeptFor: "MachineDeployment db of Cluster c in namespace " + namespace}}
}

func trueCondition(kind v1alpha1.ConditionType, reason v1alpha1.Reason) []metav1.Condition {
	return []metav1.Condition{{Type: string(kind), Status: metav1.ConditionTrue, Reason: string(reason), LastTransitionTime: metav1.Now()}}
}

func TestCapacityCommand(t *testing.T) {
	f := newWrittenFleet(t)
	inRack := func(rack string) map[string]string {
		return map[string]string{"rack": rack, v1alpha1.CPUsLabel: "8", v1alpha1.MemoryGiBLabel: "64", v1alpha1.GPUsLabel: "1"}
	}
	for _, h := range []*v1alpha1.Host{
		f.addHost("free-1", inRack("r1"), v1alpha1.HostSpec{}), f.addHost("free-2", inRack("r2"), v1alpha1.HostSpec{}), f.addHost("kept", inRack("r2"), keptForTeam("b")),
	} {
		h.Status.Conditions = trueCondition(v1alpha1.Available, "Available")
		f.Must(f.Cluster.Client.Status().Update(t.Context(), h))
	}
	f.addHost("bound", inRack("r1"), boundToTeam("a"))
	f.addHost("silent", nil, v1alpha1.HostSpec{})
	wantTable := func(want string, args ...string) {
		t.Helper()
		if got := f.want(0, append(args, "capacity")...); got != want[1:] {
			t.Errorf("capacity %v printed\n%swant%s", args, got, want)
		}
	}

	wantTable(`
STATE         HOSTS   CPUS   MEMORY   GPUS
free          2       16     128Gi    2
bound         2       16     128Gi    2
unavailable   1       0      0Gi      0
`)
	f.addGrant("a", v1alpha1.HostGrantSpec{Namespace: "a", MaxHosts: new(int32(5))})
	f.addGrant("b", v1alpha1.HostGrantSpec{Namespace: "b", Reserved: true, HostSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"rack": "r2"}}})
	wantTable(`
GRANT     FOR   MAX   STATE         HOSTS   CPUS   MEMORY   GPUS
a         a     5     free          1       8      64Gi     1
a         a     5     bound         1       8      64Gi     1
a         a     5     unavailable   3       16     128Gi    2
b         b     -     free          1       8      64Gi     1
b         b     -     bound         1       8      64Gi     1
b         b     -     unavailable   0       0      0Gi      0
(total)   -     -     free          2       16     128Gi    2
(total)   -     -     bound         2       16     128Gi    2
(total)   -     -     unavailable   1       0      0Gi      0
`)

	type sum struct{ Hosts, CPUs, MemoryGiB, GPUs int }
	type group struct {
		Name                     string
		Free, Bound, Unavailable sum
	}
	var report struct{ Groups []group }
	f.Must(json.Unmarshal([]byte(f.want(0, "capacity", "--by=rack", "-o", "json")), &report))
	one := sum{1, 8, 64, 1}
	if want := []group{{"r1", one, one, sum{}}, {"r2", one, one, sum{}}, {Name: "(none)", Unavailable: sum{Hosts: 1}}}; !slices.Equal(report.Groups, want) {
		t.Errorf("by rack: got %+v, want %+v", report.Groups, want)
	}
	wantContains(t, f.want(0, "capacity", "--by=Rack"), "No Host has the label Rack")

	for name, offer := range map[string]v1alpha1.Offer{"free-1": {RecordsTenant: true, HoldsBMCPasswords: true}, "free-2": {}} {
		h := &v1alpha1.Host{ObjectMeta: metav1.ObjectMeta{Namespace: f.name, Name: name}}
		f.reread(h)
		h.Status.Offer = &offer
		f.Must(f.Cluster.Client.Status().Update(t.Context(), h))
	}
	wantContains(t, f.want(0, "capacity"), "a         a     5     free          0", "b         b     -     free          0", "(total)   -     -     free          2")
	for _, wrong := range []string{"--output=yaml", "--by=", "--by=rack=r1", "rack"} {
		f.want(2, "capacity", wrong)
	}
}

func TestReclaimOrdersOnlyForADeletedNamespace(t *testing.T) {
	f := newWrittenFleet(t)
	gone, living := f.Namespace+"-gone", f.addNamespace("living")
	wantContains(t, f.want(1, "host", "reclaim", "--from="+gone), "has no Host", "pass --namespace")
	paused := f.addHost("a-paused", nil, boundToTeam(gone))
	hosts := []*v1alpha1.Host{
		paused, f.addHost("bound", nil, boundToTeam(gone)), f.addHost("kept", nil, keptForTeam(gone)),
		f.addHost("of-another", nil, boundToTeam(living)), f.addHost("own", nil, boundToTeam("")), f.addHost("free", nil, v1alpha1.HostSpec{}),
	}
	kubectl(t, f.Lab, "annotate", hostResource, paused.Name, "cluster.x-k8s.io/paused=", "--namespace="+f.name)
	wantOrdered := func(want ...string) {
		t.Helper()
		var ordered []string
		for _, h := range hosts {
			if f.reread(h); h.Spec.Request != nil && h.Spec.Request.Action == v1alpha1.ActionClean {
				ordered = append(ordered, h.Name)
			}
		}
		if !slices.Equal(ordered, want) {
			t.Fatalf("%v are to be cleaned, want %v", ordered, want)
		}
	}

	f.want(2, "host", "reclaim")
	wantContains(t, f.want(0, "host", "reclaim", "--from=typo"), "holds no Host", gone+", "+living)
	wantContains(t, f.want(1, "host", "reclaim", "--from="+living), "refused", "exists")
	wantContains(t, f.want(1, "host", "reclaim", "--from="+f.name), "refused", "namespace of the Hosts")
	wantContains(t, f.want(1, "host", "reclaim", "--from="+gone, "--dry-run"), "Machine "+gone+"/m", "MachineDeployment db", "a-paused is paused")
	wantOrdered()

	wantContains(t, f.want(1, "host", "reclaim", "--from="+gone, "--wait=0"), "1 of 3 Hosts", "Host kept Clean: ordered")
	wantOrdered("bound", "kept")

	running := hosts[1]
	running.Status.LastRequest = &v1alpha1.RequestStatus{ID: running.Spec.Request.ID, Action: v1alpha1.ActionClean, State: v1alpha1.RequestRunning}
	f.Must(f.Cluster.Client.Status().Update(t.Context(), running))
	kubectl(t, f.Lab, "annotate", hostResource, paused.Name, "cluster.x-k8s.io/paused-", "--namespace="+f.name)
	wantContains(t, f.want(0, "host", "reclaim", "--from="+gone, "--wait=0"), "Host bound Clean: ordered, and Running")
	wantOrdered("a-paused", "bound", "kept")
}

func TestReclaimReturnsAHostToThePool(t *testing.T) {
	l := lab.StartWithTeams(t, lab.NoCluster)
	h, gone := l.AddHost("h"), l.Namespace+"-gone"
	lab.Edit(l, h.Name, func(o *v1alpha1.Host) {
		o.Spec.Binding = boundToTeam(gone).Binding
		o.Spec.Revise()
	})
	l.WaitCondition(h, v1alpha1.Provisioned, v1alpha1.ReasonMachineMissing)
	wantContains(t, h.Condition(v1alpha1.Available).Message, "which is gone", "waits for an operator")
	if result := l.CoordinatorCommand("host", "reclaim", "--from="+gone); result.ExitCode != 0 {
		t.Fatalf("host reclaim: %+v", result)
	}
	l.WaitFree(h)
	wantContains(t, l.CoordinatorCommand("host", "reclaim", "--from="+gone).Stderr, "holds no Host")
}

func TestUninstallCoversTeams(t *testing.T) {
	f := newWrittenFleet(t)
	granted, ungranted, apart := f.addNamespace("granted"), f.addNamespace("ungranted"), f.addNamespace("apart")
	f.addHost("h", nil, v1alpha1.HostSpec{})

	kubectl(t, f.Lab, "create", "role", "admin", "--verb=*", "--resource=*.*", "--namespace="+f.name)
	kubectl(t, f.Lab, "create", "rolebinding", "admin", "--role=admin", "--user=fleet-admin", "--namespace="+f.name)
	config, err := clientcmd.LoadFromFile(f.Cluster.Kubeconfig)
	f.Must(err)
	for _, user := range config.AuthInfos {
		user.Impersonate = "fleet-admin"
	}
	limited := filepath.Join(f.Dir, "fleet-admin.kubeconfig")
	f.Must(clientcmd.WriteToFile(*config, limited))
	f.Wait("an uninstall by the namespace's admin", func() bool {
		return strings.Contains(f.CoordinatorCommand("uninstall", "--dry-run", "--kubeconfig="+limited, "--namespace="+f.name).Stdout, "/h would be let go")
	})

	f.addGrant("granted", v1alpha1.HostGrantSpec{Namespace: granted})
	elsewhere := f.addGrant("apart", v1alpha1.HostGrantSpec{Namespace: apart})
	elsewhere.Status.Conditions = trueCondition(v1alpha1.Accepted, v1alpha1.ReasonServedElsewhere)
	elsewhere.Status.Conditions[0].Status = metav1.ConditionFalse
	f.Must(f.Cluster.Client.Status().Update(t.Context(), elsewhere))
	wantContains(t, f.want(1, "uninstall", "--kubeconfig="+limited), "nothing was changed", granted)

	ours := map[*infrav1.HostleaseMachine]bool{}
	add := func(namespace, name string, isOurs bool, annotations map[string]string) {
		m := &infrav1.HostleaseMachine{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Annotations: annotations, Finalizers: []string{infrav1.MachineFinalizer}}}
		f.Create(m)
		ours[m] = isOurs
	}
	add(granted, "waiting", true, nil)
	add(ungranted, "bound", true, map[string]string{v1alpha1.HostAnnotation: "h", v1alpha1.HostNamespaceAnnotation: f.name})
	add(granted, "of-another-fleet", false, map[string]string{v1alpha1.HostAnnotation: "h", v1alpha1.HostNamespaceAnnotation: "other"})
	add(granted, "of-its-own-host", false, map[string]string{v1alpha1.HostAnnotation: "h"})
	add(ungranted, "waiting", false, nil)
	add(apart, "waiting", false, nil)

	wantContains(t, f.want(0, "uninstall"), "/bound in namespace "+ungranted+" let go")
	for m, isOurs := range ours {
		if f.reread(m); metav1.HasAnnotation(m.ObjectMeta, v1alpha1.UninstalledAnnotation) != isOurs || (len(m.Finalizers) == 0) != isOurs {
			t.Errorf("%s/%s has %v and %v; is it to be let go: %t", m.Namespace, m.Name, m.Annotations, m.Finalizers, isOurs)
		}
	}
	f.want(0, "uninstall", "--undo")
	for m := range ours {
		m.Annotations = nil
		if f.reread(m); metav1.HasAnnotation(m.ObjectMeta, v1alpha1.UninstalledAnnotation) {
			t.Errorf("%s/%s is not taken back", m.Namespace, m.Name)
		}
	}
}
