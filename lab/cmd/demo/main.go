// Command demo runs Hostlease's main job on real components: a pool of Machines
// scales up and down on three hosts, one of them dies, and a fourth is power-cycled.
package main

import (
	"flag"
	"fmt"
	"strings"
	"time"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/isolate"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

const (
	namespace = "hostlease"
	hostCount = 3
	lostClock = 3 * time.Second
)

type demo struct {
	*lab.Lab
	machineAPI
	t    lab.T
	pool *lab.Pool
}

func main() {
	keep := flag.Bool("keep", false, "leave the lab running until Ctrl-C")
	chosen := openShift
	flag.Func("api", "the Machine API: openshift (the default) or cluster-api", chosen.set)
	flag.Parse()

	if !isolate.Inside() { // or it has been said
		step("Starting etcd, kube-apiserver, kube-controller-manager and %s", chosen.controllers)
	}
	lab.RunUnder(chosen.api, func(t lab.T, c *cluster.Cluster) {
		step("Starting the coordinator, with its embedded etcd, its gate and only the shipped RBAC")
		options := []lab.Option{lab.Under(chosen.api), lab.LeaderElection, lab.LostHostTimeout(lostClock)}
		if chosen.api == cluster.ClusterAPI {
			options = append(options, lab.ServeTeams)
		}
		l := lab.New(t, c, namespace, options...)
		d := demo{Lab: l, machineAPI: chosen, t: t}
		d.addHosts()
		d.scaleUp()
		d.scaleDown()
		d.loseHost()
		d.cyclePower()
		if *keep {
			d.keepRunning()
		} else {
			step("Done. With KEEP=1, 'make demo' leaves the lab running")
		}
	})
}

func step(format string, args ...any) { fmt.Printf("\n==> "+format+"\n", args...) }

// show prints kubectl's table of each resource.
func (d *demo) show(resources ...string) {
	for _, resource := range resources {
		result := d.Kubectl("get", resource)
		fmt.Printf("\n$ kubectl get %s\n%s%s", resource, result.Stdout, result.Stderr)
		if result.ExitCode != 0 {
			d.t.Fatalf("kubectl failed")
		}
	}
}

func (d *demo) addHosts() {
	step("Enrolling %d hosts and starting their agents, each under its own root folder; idle hosts claim work", hostCount)
	for i := range hostCount {
		d.AddHost(fmt.Sprint("server-", i))
	}
	d.pool = d.CreatePool("workers", 0)
	d.show("hosts")
}

func (d *demo) scaleUp() {
	step("Scaling the %s to %d; each bootstrap script starts a stand-in kubelet", d.poolKind, hostCount)
	d.pool.Scale(hostCount)
	for _, m := range d.WaitSize(d.pool, hostCount) {
		d.WaitPhase(d.WaitRunning(m), v1alpha1.PhaseProvisioned)
	}
	d.show("machines", "hosts", "nodes")
}

func (d *demo) scaleDown() {
	step("Scaling to 0; each Node is drained, its host cleaned, and the Node removed")
	d.pool.Scale(0)
	d.WaitSize(d.pool, 0)
	for _, h := range d.Hosts() {
		d.WaitFree(h)
	}
	d.show("machines", "hosts", "nodes")
}

func (d *demo) loseHost() {
	step("Scaling to 1, to replay a dead host")
	d.pool.Scale(1)
	m := d.WaitSize(d.pool, 1)[0]
	h := d.WaitRunning(m)

	step("%s loses power, the coordinator restarts with an empty etcd, and Machine %s is deleted", h.Name, m.Name)
	h.PowerOff()
	d.Coordinator.Replace()
	d.DeleteMachine(m)

	step("The deletion ends by itself, once the host has been silent for --lost-host-timeout=%s", lostClock)
	d.narrateRelease(m)
	d.WaitPhase(h, v1alpha1.PhaseLost)
	d.WaitPhase(d.WaitRunning(d.WaitSize(d.pool, 1)[0]), v1alpha1.PhaseProvisioned)
	d.show("machines", "hosts", "nodes")

	step("%s comes back, and cleans itself before it claims again", h.Name)
	h.Agent.Start()
	d.WaitFree(h)
	d.show("hosts")
}

// narrateRelease prints what the Machine says it waits for, until it is gone.
func (d *demo) narrateRelease(m *lab.Machine) {
	var shown v1alpha1.Reason
	d.Wait("Machine "+m.Name+" to go", func() bool {
		state := m.State()
		if c, ok := state.Conditions[v1alpha1.Released]; ok && c.Reason != shown {
			shown = c.Reason
			fmt.Printf("    %s: %s\n", c.Reason, c.Message)
		}
		return !state.Exists
	})
}

func (d *demo) keepRunning() {
	step("The lab runs until Ctrl-C. In another shell:")
	kubectl := strings.Join(d.KubectlCommand(), " ")
	if isolate.Inside() {
		kubectl = isolate.JoinCommand() + " " + kubectl
	}
	fmt.Printf(`
    alias kubectl='%s'
    kubectl scale %s %s --replicas=%d
    kubectl get hosts --watch

Logs and the hosts' folders are in %s
`, kubectl, strings.ToLower(d.poolKind), d.pool.Name, hostCount, d.Dir)
	<-d.t.Context().Done()
}
