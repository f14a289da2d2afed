package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

const (
	movedLine = "Going on to another address"
	manifests = "../../packaging/manifests/"
)

// waitLearnt waits until the Host shows these addresses and no others.
func waitLearnt(l *lab.Lab, h *lab.Host, urls ...string) {
	l.Wait(fmt.Sprint(h.Name, " to learn ", urls), func() bool { return slices.Equal(h.Object().Status.GateURLs, urls) })
}

// wantEnrolledWith checks the addresses that a new server gets.
func wantEnrolledWith(t *testing.T, l *lab.Lab, name string, urls ...string) {
	t.Helper()
	h := l.NewHost(name)
	h.Issue()
	text, err := os.ReadFile(filepath.Join(h.EnrolledDir(), "agent.yaml"))
	l.Must(err)
	var config struct{ Etcd struct{ Endpoints []string } }
	if l.Must(yaml.Unmarshal(text, &config)); !slices.Equal(config.Etcd.Endpoints, urls) {
		t.Errorf("%s is enrolled with %v, want %v", name, config.Etcd.Endpoints, urls)
	}
	l.DeleteHost(h)
}

// The old coordinator goes on running, with the same CA and an etcd of its own.
func TestAgentsFollowALiveMove(t *testing.T) {
	old, bound, m := oneRunning(t, underClusterAPI)
	free, off := old.AddHost("free"), old.AddHost("off")
	next := old.Successor()
	way := next.AddWay("") // a name that the new gate does not know of itself
	wantExit(t, old, 0, []string{"gate", "announce", way.URL}, "Every enrolled Host has learnt that (3)")
	off.Agent.Stop()

	old.Clusterctl("move", "--to-kubeconfig="+next.Cluster.Kubeconfig)
	waitConnected := func(h *lab.Host) {
		next.Wait(h.Name+" at the new gate", func() bool {
			s := lab.Get[v1alpha1.Host](next, h.Name).Status
			return meta.IsStatusConditionTrue(s.Conditions, string(v1alpha1.AgentConnected)) && slices.Equal(s.GateURLs, []string{next.LeaseURL(), way.URL})
		})
	}
	waitConnected(bound)
	waitConnected(free)
	old.Coordinator.Stop()
	off.Agent.Start()
	waitConnected(off)

	for _, h := range []*lab.Host{bound, free} {
		if log := h.Agent.Log(); strings.Count(log, "Starting") != 1 {
			t.Errorf("%s was restarted:\n%s", h.Name, log)
		}
	}
	next.Wait("the Machine's Host to be provisioned", func() bool {
		host := lab.Get[v1alpha1.Host](next, bound.Name)
		return host.Status.Phase == v1alpha1.PhaseProvisioned && host.Spec.Binding.Machine.Name == m.Name
	})
	old.WantRan(bound, lab.Bootstrap, 1)
	wantUntouched(t, old, bound)
}

func TestFleetOutlivesEveryNode(t *testing.T) {
	l := lab.New(t, lab.Apart(t), "hostlease", lab.CoordinatorFlags("--gate-service=hostlease-gate,hostlease-gate-lb"))
	apply := func() { kubectl(t, l, "apply", "--filename="+manifests+"coordinator.yaml") }
	apply()
	addNode := func(n int) *lab.Way {
		ip := fmt.Sprint("127.0.32.", n)
		way := l.AddWay(net.JoinHostPort(ip, "32379"))
		l.Create(&corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("control-", n), Labels: map[string]string{"node-role.kubernetes.io/control-plane": ""}},
			Status:     corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: ip}}},
		})
		return way
	}
	way := addNode(1)
	l.Coordinator.Advertise(way.URL) // as the released manifest does
	h := l.AddHost("h")
	l.Coordinator.Advertise()
	m := l.CreateMachine("m", lab.Script("#!/bin/sh\n"))
	l.WaitProvisioned(m, h)

	for n := 2; n <= 3; n++ {
		next := addNode(n)
		waitLearnt(l, h, way.URL, next.URL)
		way.End()
		kubectl(t, l, "delete", "node", fmt.Sprint("control-", n-1))
		l.Coordinator.Replace()
		waitLearnt(l, h, next.URL)
		way = next
	}
	wantEnrolledWith(t, l, "late", way.URL)

	// Without the Service, as in an upgrade by clusterctl, the Nodes stay.
	kubectl(t, l, "delete", "service", "hostlease-gate")
	l.Coordinator.Replace()
	wantEnrolledWith(t, l, "meanwhile", way.URL)
	apply()

	balancer := l.AddWay("127.0.32.100:2379")
	kubectl(t, l, "apply", "--filename="+manifests+"gate-loadbalancer.yaml")
	kubectl(t, l, "patch", "service", "hostlease-gate-lb", "--subresource=status", `--patch={"status":{"loadBalancer":{"ingress":[{"ip":"127.0.32.100"}]}}}`)
	waitLearnt(l, h, balancer.URL, way.URL)
	wantExit(t, l, 1, []string{"gate", "withdraw", way.URL}, "comes from the gate's Service")
	way.End()
	h.Agent.Stop()
	h.Agent.Start()
	l.WantRan(h, lab.DeprovisionHook, 0)
	l.DeleteMachine(m)
	l.WaitFree(h)

	kubectl(t, l, "set", "env", "deployment/hostlease-coordinator", "GATE_URL="+balancer.URL)
	apply()
	env := lab.Get[appsv1.Deployment](l, "hostlease-coordinator").Spec.Template.Spec.Containers[0].Env
	if !slices.Contains(env, corev1.EnvVar{Name: "GATE_URL", Value: balancer.URL}) {
		t.Errorf("applying the manifest again left %v", env)
	}
}

func TestAdvertisedAddressIsRememberedUntilWithdrawn(t *testing.T) {
	l := lab.Start(t)
	stable := l.AddWay("")
	l.Coordinator.Advertise(stable.URL)
	wantExit(t, l, 1, []string{"gate", "withdraw", stable.URL}, "--advertise-url")
	l.Coordinator.Advertise()
	h := l.NewHost("h")
	h.Enroll("--advertise-url=" + stable.URL)
	h.Agent.Start()
	waitLearnt(l, h, l.LeaseURL(), stable.URL)
	wantEnrolledWith(t, l, "second", l.LeaseURL(), stable.URL)
	if list := strings.Join(strings.Fields(l.CoordinatorCommand("gate", "list").Stdout), " "); !containsAll(list, l.LeaseURL()+" advertised 1/1", stable.URL+" remembered 1/1") {
		t.Errorf("gate list prints %q", list)
	}

	before := backUpCA(l)[caSecret]
	wantExit(t, l, 0, []string{"gate", "withdraw", stable.URL}, "is withdrawn")
	waitLearnt(l, h, l.LeaseURL())
	after := caSecrets(l)[caSecret]
	overwriteCA(l, before)
	waitCA(l, after)

	// The address stays in the certificate, for the host whose config has it.
	h.Agent.Stop()
	l.Coordinator.Replace()
	wantDoctor(t, h, 0, stable.URL+" answers", l.LeaseURL()+" (learnt) answers")
}

func TestAnnounceNamesTheHostsThatAreLeft(t *testing.T) {
	l := lab.Start(t, lab.LostHostTimeout(2*time.Second))
	on, off := l.AddHost("on"), l.AddHost("off")
	waitLearnt(l, on, l.LeaseURL())
	off.Agent.Stop()
	l.Wait("the agent to be missed", func() bool {
		return !meta.IsStatusConditionTrue(off.Object().Status.Conditions, string(v1alpha1.AgentConnected))
	})
	way := l.AddWay("")
	wantExit(t, l, 0, []string{"gate", "announce", way.URL + "/", "--timeout=0"}, way.URL+" is announced")
	waitLearnt(l, on, l.LeaseURL(), way.URL)
	wantExit(t, l, 1, []string{"gate", "announce", way.URL, "--timeout=1ms"}, "1 of 2 Hosts", off.Name+": not connected")

	file := filepath.Join(off.StateDir, "gates.json")
	l.Must(os.WriteFile(file, []byte(`{"version":1,"urls":[`), 0o600))
	wantDoctor(t, off, 0, file+" is not used")
	off.Agent.Start()
	wantExit(t, l, 0, []string{"gate", "announce", way.URL}, "Every enrolled Host")
	wantDoctor(t, off, 0, way.URL+" (learnt) answers")

	for _, bad := range []string{"gate.example:2379", "http://gate.example:2379", "https://gate.example", "https://gäte.example:2379", "https://gate.example:70000"} {
		wantExit(t, l, 2, []string{"gate", "announce", bad}, "https://HOST:PORT")
	}
	many := []string{"gate", "announce"}
	for port := range 8 {
		many = append(many, fmt.Sprint("https://127.0.0.1:", port+1))
	}
	wantExit(t, l, 1, many, "the limit is 8")
	wantExit(t, l, 1, []string{"gate", "withdraw", "https://127.0.0.1:1"}, "is no address of the gate")
}

// Both addresses lead to one etcd, so the agent has no reason to lose its lease.
func TestAgentKeepsItsLeaseAtAnotherAddress(t *testing.T) {
	l := lab.Start(t, lab.ExternalEtcd, lab.HiddenGate, lab.LeaseTTL(15*time.Second))
	first, silent, last := l.AddWay(""), l.AddWay(""), l.AddWay("")
	wantExit(t, l, 0, []string{"gate", "announce", first.URL})
	h := l.NewHost("h")
	h.Enroll("--advertise-url=" + first.URL)
	h.Agent.Start()
	wantExit(t, l, 0, []string{"gate", "announce", last.URL})
	wantExit(t, l, 0, []string{"gate", "announce", silent.URL})
	l.Wait("the agent to learn every address", func() bool { return slices.Contains(h.Object().Status.GateURLs, silent.URL) })
	l.AddCoordinator() // only now, or it could tell the agent an older list
	defer silent.Partition()()

	// The log cannot tell: an agent that is cut off in mid-write connects anew, under the same lease.
	etcd := l.Etcd.Client()
	leaseBegan := func() int64 {
		owner, err := etcd.Get(t.Context(), "/hostlease/hosts/"+h.Name+"/owner")
		if l.Must(err); len(owner.Kvs) == 0 {
			t.Fatalf("the agent holds no lease:\n%s", h.Agent.Log())
		}
		return owner.Kvs[0].CreateRevision
	}
	began := leaseBegan()
	first.End()
	l.Coordinator.Kill()
	h.WaitLog(movedLine+` of the gate" url=`+last.URL, 1)
	l.WaitProvisioned(l.CreateMachine("m"), h)
	if log := h.Agent.Log(); leaseBegan() != began || strings.Count(log, movedLine) != 1 {
		t.Errorf("the agent lost its lease, or did not stay:\n%s", log)
	}
}

func TestAgentLeavesAnAddressThatFailsIt(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(*testing.T, *lab.Lab, *lab.Way){
		"it falls silent": func(t *testing.T, _ *lab.Lab, way *lab.Way) { t.Cleanup(way.Partition()) },
		"it leads to a gate of another CA": func(t *testing.T, l *lab.Lab, way *lab.Way) {
			other := lab.New(t, l.Cluster, l.Namespace+"-other")
			wantExit(t, other, 0, []string{"gate", "announce", way.URL})
			way.Add(strings.TrimPrefix(other.LeaseURL(), "https://"))
			way.Remove(strings.TrimPrefix(l.LeaseURL(), "https://"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := lab.Start(t)
			way := l.AddWay("")
			l.Coordinator.Advertise(way.URL, l.LeaseURL())
			h := l.AddHost("h")
			fail(t, l, way)
			h.WaitLog(movedLine, 1)
			l.WaitProvisioned(l.CreateMachine("m"), h)
		})
	}
}
