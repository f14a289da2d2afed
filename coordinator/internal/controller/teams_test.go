package controller

import (
	"context"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/reconcile"
)

const fleet = "fleet"

// hostReader only fills the cache. These tests are about who is woken, and run no pass.
type hostReader struct {
	client.WithWatch
	specs map[string]v1alpha1.HostSpec
}

func (r hostReader) Get(_ context.Context, key client.ObjectKey, o client.Object, _ ...client.GetOption) error {
	*o.(*v1alpha1.Host) = v1alpha1.Host{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, UID: "uid", ResourceVersion: "1"}, Spec: r.specs[key.Name]}
	return nil
}

func boundIn(namespace string) v1alpha1.HostSpec {
	return v1alpha1.HostSpec{Binding: &v1alpha1.Binding{Cluster: "c", Machine: v1alpha1.MachineReference{Namespace: namespace}}}
}

func lastIn(namespace string) v1alpha1.HostSpec {
	return v1alpha1.HostSpec{LastKnown: &v1alpha1.LastKnown{LastTenant: &v1alpha1.Tenant{Namespace: namespace}}}
}

// withTeams returns a Controller that follows the teams a and b, and connects to nothing.
func withTeams(t *testing.T, hosts map[string]v1alpha1.HostSpec) *Controller {
	c, err := New(Config{Config: reconcile.Config{Namespace: fleet}, REST: &rest.Config{Host: "https://unused.invalid"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.queue.ShutDown)
	c.client.WithWatch = hostReader{specs: hosts}
	for name := range hosts {
		if _, err := c.hosts.Read(t.Context(), name); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"a", "b"} {
		ns := c.newNamespace(name)
		ns.secrets, ns.workloads = newOwnSecrets(c.client, name), ns.newWorkloads(t.Context())
		ns.listed.Store(true)
		c.teams.running[name] = team{namespace: ns}
	}
	return c
}

func hostKey(name string) binding.Key {
	return binding.HostKey(types.NamespacedName{Namespace: fleet, Name: name})
}

func machineKey(namespace, name string) binding.Key {
	return binding.Key{Kind: v1alpha1.ClusterAPIMachine, NamespacedName: types.NamespacedName{Namespace: namespace, Name: name}}
}

// woken empties the queue, and returns the names in their order.
func woken(c *Controller) (names []string) {
	for c.queue.Len() > 0 {
		k, _ := c.queue.Get()
		c.queue.Done(k)
		names = append(names, k.Name)
	}
	return names
}

func TestATeamWakesOnlyItsOwnHosts(t *testing.T) {
	hosts := map[string]v1alpha1.HostSpec{"bound": boundIn("a"), "just-bound": lastIn("a"), "others": boundIn("b"), "just-others": lastIn("b"), "own": boundIn(""), "free": {}}
	c := withTeams(t, hosts)
	a := c.namespace("a")
	for name, naming := range map[string]func(host string){
		"a Node": func(host string) { a.nodeChanged(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: host}}) },
		"a Machine": func(host string) {
			a.machineChanged(&binding.Machine{Ref: binding.MachineRef{Key: machineKey("a", "m")}, Host: host})
		},
		"a Cluster": func(string) { a.clusterChanged("c") },
	} {
		for host := range hosts {
			c.nodeSubscribers.Set(hostKey(host), binding.Server{Host: host})
			c.nodeSubscribers.Set(machineKey("a", "m"), binding.Server{Host: host})
			c.nodeSubscribers.Set(machineKey("b", "others-machine"), binding.Server{Host: host})
			naming(host)
		}
		c.nodeSubscribers.Set(hostKey("missing"), binding.Server{Host: "missing"})
		naming("missing")
		got := slices.DeleteFunc(woken(c), func(name string) bool { return name == "m" })
		if slices.Sort(got); !slices.Equal(got, []string{"bound", "just-bound"}) {
			t.Errorf("%s of the team woke %v", name, got)
		}
	}
}

func TestTeamsTakeTurnsInTheQueue(t *testing.T) {
	c := withTeams(t, map[string]v1alpha1.HostSpec{"of-a": boundIn("a"), "of-b": boundIn("b"), "free": {}})
	for i := range 1000 {
		c.queue.Add(machineKey("a", fmt.Sprint(i)))
	}
	for _, k := range []binding.Key{hostKey("of-a"), machineKey("b", "m"), hostKey("of-b"), hostKey("free")} {
		c.queue.Add(k)
	}
	got := woken(c)
	if want := []string{"0", "m", "free", "1", "of-b", "2", "3"}; len(got) != 1004 || !slices.Equal(got[:len(want)], want) {
		t.Errorf("%d keys were served, and first %v; want 1004, and first %v", len(got), got[:len(want)], want)
	}
}
