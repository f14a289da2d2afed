package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/proxy"
)

// steadyLeases is for long tests in which no lease is meant to lapse.
var steadyLeases = lab.LeaseTTL(10 * time.Second)

// deleteTeam waits for the Cluster too: while that outlives its kubeconfig, no host of it is cleaned.
func deleteTeam(t *testing.T, l *lab.Lab, namespace string) {
	t.Helper()
	l.Delete(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})
	l.Wait("the team's Cluster to go", func() bool {
		return apierrors.IsNotFound(l.Cluster.Client.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: lab.ClusterName}, &clusterv1.Cluster{}))
	})
}

// step runs one part of a long test. The later parts rest on it.
func step(t *testing.T, what string, do func()) {
	t.Helper()
	t.Log(what)
	if do(); t.Failed() {
		t.FailNow()
	}
}

// addHosts is AddHost for several at once.
func addHosts(l *lab.Lab, prefix string, n int, options ...lab.HostOption) (hosts []*lab.Host) {
	for i := range n {
		h := l.NewHost(fmt.Sprint(prefix, i), options...)
		h.Enroll()
		h.Agent.Start()
		hosts = append(hosts, h)
	}
	for _, h := range hosts {
		l.WaitCondition(h, v1alpha1.AgentConnected, v1alpha1.ReasonConnected)
	}
	return hosts
}

// waitTold waits until the Machine says why it has no host.
func waitTold(l *lab.Lab, m *lab.Machine, why string) {
	l.Wait("Machine "+m.Name+" to say "+why, func() bool { return strings.Contains(m.Condition(v1alpha1.Provisioned).Message, why) })
}

// secretsRead lists the Secrets of a namespace that the first coordinator has fetched.
func secretsRead(team *lab.Team) (names []string) {
	for _, call := range team.Coordinator.Proxy.Calls() {
		if call.Verb == proxy.Get && call.Resource == proxy.Secrets && call.Namespace == team.Namespace {
			names = append(names, call.Name)
		}
	}
	return names
}

// tenant is a team with one pool.
type tenant struct {
	*lab.Team
	pool *lab.Pool
}

// waitPool waits until so many Machines run and so many wait for the reason, and returns both.
func (o tenant) waitPool(run, wait int, reason v1alpha1.Reason) (running, waiting []*lab.Machine) {
	o.Wait(fmt.Sprintf("%s to have %d Machines that run and %d with %s", o.Namespace, run, wait, reason), func() bool {
		running, waiting = nil, nil
		all := o.pool.Machines()
		for _, m := range all {
			switch state := m.State(); {
			case state.Provisioned && state.Node != "":
				running = append(running, m)
			case state.Conditions[v1alpha1.Provisioned].Reason == reason:
				waiting = append(waiting, m)
			}
		}
		return len(running) == run && len(waiting) == wait && len(all) == run+wait
	})
	return running, waiting
}

func editGrant(l *lab.Lab, team *lab.Team, change func(*v1alpha1.HostGrantSpec)) {
	lab.Edit(l, team.Namespace, func(g *v1alpha1.HostGrant) { change(&g.Spec) })
	l.Wait("the grant of "+team.Namespace+" to be read", func() bool {
		g := lab.Get[v1alpha1.HostGrant](l, team.Namespace)
		return len(g.Status.Conditions) > 0 && g.Status.Conditions[0].ObservedGeneration == g.Generation
	})
}

func bootstraps(hosts []*lab.Host) (n int) {
	for _, h := range hosts {
		n += h.Ran(lab.Bootstrap)
	}
	return n
}

func TestSixTeamsShareOnePool(t *testing.T) {
	l := lab.StartWithTeams(t, lab.ExternalEtcd, steadyLeases)
	var teams []tenant
	for _, name := range strings.Fields("a b c d e f") {
		team := l.AddTeam("team-" + name)
		team.CreateCluster()
		teams = append(teams, tenant{team, team.CreatePool("workers", 1)})
	}
	addHosts(l, "h", len(teams))
	limited, greedy, modest, privileged := teams[0], teams[1], teams[2], teams[3]

	step(t, "the manifest in NotGranted gets a team its host", func() {
		for _, team := range teams {
			_, waiting := team.waitPool(0, 1, v1alpha1.ReasonNotGranted)
			if read := secretsRead(team.Team); len(read) > 0 {
				t.Errorf("%s has no grant, but its Secrets %v were read", team.Namespace, read)
			}
			message, file := waiting[0].Condition(v1alpha1.Provisioned).Message, filepath.Join(l.Dir, "grant.json")
			_, manifest, _ := strings.Cut(message, "apply this: ")
			l.Must(os.WriteFile(file, []byte(manifest), 0o600))
			wantContains(t, team.Kubectl("apply", "--filename="+file, "--namespace="+l.Namespace).Stderr, "Forbidden")
			kubectl(t, l, "apply", "--filename="+file)
		}
		for _, team := range teams {
			team.waitPool(1, 0, "")
		}
	})

	step(t, "teams take turns when hosts are short", func() {
		greedy.pool.Scale(4)
		greedy.waitPool(1, 3, v1alpha1.ReasonNoHostAvailable)
		modest.pool.Scale(2)
		modest.waitPool(1, 1, v1alpha1.ReasonNoHostAvailable)
		addHosts(l, "short", 2)
		modest.waitPool(2, 0, "")
		greedy.waitPool(2, 2, v1alpha1.ReasonNoHostAvailable)
	})

	step(t, "a reserved host stays free for its team", func() {
		special := map[string]string{"special": "true"}
		editGrant(l, privileged.Team, func(g *v1alpha1.HostGrantSpec) {
			g.Reserved, g.HostSelector = true, &metav1.LabelSelector{MatchLabels: special}
		})
		l.AddHost("special", lab.Labels(special))
		_, waiting := greedy.waitPool(2, 2, v1alpha1.ReasonNoHostAvailable)
		waitTold(l, waiting[0], "1 NotGranted")
		privileged.pool.Scale(2)
		privileged.waitPool(2, 0, "")
		greedy.pool.Scale(2)
		greedy.waitPool(2, 0, "")
	})

	var spares []*lab.Host
	waitUsed := func(n int32) {
		l.Wait(fmt.Sprint("the grant to count ", n), func() bool {
			return ptr.Deref(lab.Get[v1alpha1.HostGrant](l, limited.Namespace).Status.UsedHosts, -1) == n
		})
	}
	step(t, "maxHosts holds with two coordinators", func() {
		spares = addHosts(l, "spare", 3)
		editGrant(l, limited.Team, func(g *v1alpha1.HostGrantSpec) { g.MaxHosts = new(int32(2)) })
		second := l.AddCoordinator()
		second.Proxy.DelayWatches(200 * time.Millisecond)
		limited.pool.Scale(4)
		limited.waitPool(2, 2, v1alpha1.ReasonQuotaReached)
		waitUsed(2)
		wantContains(t, strings.Join(strings.Fields(l.Kubectl("get", "hostgrants").Stdout), " "), "team-a team-a 2 2 12 Accepted")
		if n := bootstraps(spares); n != 1 {
			t.Errorf("%d spare hosts were bootstrapped, want 1", n)
		}
		second.Stop()
	})

	step(t, "a host counts until it is clean, also after a restart", func() {
		running, _ := limited.waitPool(2, 2, v1alpha1.ReasonQuotaReached)
		h := l.WaitRunning(running[0])
		resume := h.Stall(lab.DeprovisionHook)
		limited.DeleteMachine(running[0])
		l.WaitStep(h, lab.DeprovisionHook)
		l.Coordinator.Replace()
		newcomer := limited.CreateMachine("newcomer")
		l.WaitCondition(newcomer, v1alpha1.Provisioned, v1alpha1.ReasonQuotaReached)
		waitUsed(2)
		if n := bootstraps(spares); n != 1 {
			t.Errorf("%d spare hosts were bootstrapped, want 1", n)
		}
		limited.DeleteMachine(newcomer)
		resume()
		limited.waitPool(2, 2, v1alpha1.ReasonQuotaReached)
	})

	step(t, "a grant that shrinks or goes takes nothing, and deletions still clean", func() {
		running, _ := limited.waitPool(2, 2, v1alpha1.ReasonQuotaReached)
		hosts := []*lab.Host{l.WaitRunning(running[0]), l.WaitRunning(running[1])}
		ledgers := func() []lab.Entry { return slices.Concat(hosts[0].Ledger(), hosts[1].Ledger()) }
		before := ledgers()
		editGrant(l, limited.Team, func(g *v1alpha1.HostGrantSpec) { g.MaxHosts = new(int32(0)) })
		waitUsed(2)
		l.Delete(&v1alpha1.HostGrant{ObjectMeta: l.Meta(limited.Namespace)})
		limited.waitPool(2, 2, v1alpha1.ReasonNotGranted)
		l.Coordinator.Replace()
		l.WaitCondition(limited.CreateMachine("late"), v1alpha1.Provisioned, v1alpha1.ReasonNotGranted)
		if after := ledgers(); !slices.Equal(after, before) || !hosts[0].NodeReady() || !hosts[1].NodeReady() {
			t.Errorf("the hosts had run %v, and now %v; or a Node is not Ready", before, after)
		}
		limited.pool.Scale(0)
		limited.waitPool(0, 0, "")
		for _, h := range hosts {
			l.WaitFree(h)
		}
	})

	step(t, "deleting a namespace orders nothing, and one command returns its hosts", func() {
		running, _ := modest.waitPool(2, 0, "")
		hosts := []*lab.Host{l.WaitRunning(running[0]), l.WaitRunning(running[1])}
		deleteTeam(t, l, modest.Namespace)
		for _, h := range hosts {
			l.Wait(h.Name+" to name the way out", func() bool {
				return strings.Contains(h.Condition(v1alpha1.Provisioned).Message, "host reclaim --from "+modest.Namespace)
			})
			if l.WantRan(h, lab.DeprovisionHook, 0); !h.HasWorkload() {
				t.Errorf("the kubelet of %s was stopped", h.Name)
			}
			l.DeleteNode(h) // it would have gone with a cluster of the team's own
		}
		wantExit(t, l, 0, []string{"host", "reclaim", "--from=" + modest.Namespace}, hosts[0].Name, hosts[1].Name)
		for _, h := range hosts {
			l.WaitFree(h)
		}
	})
}
