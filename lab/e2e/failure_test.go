package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

func TestFailureShows(t *testing.T) {
	l := lab.Start(t, steadyLeases)
	on := func(name string) map[string]string { return map[string]string{"name": name} }
	good, bad, slow := l.AddHost("good", lab.InChassis(lab.Redfish), lab.Labels(on("good"))), l.AddHost("bad", lab.Labels(on("bad"))), l.AddHost("slow", lab.Labels(on("slow")))
	resume := slow.Stall(lab.Bootstrap)
	slowMachine, running := l.CreateMachine("slow", lab.Selecting(on("slow"))), l.CreateMachine("running", lab.Selecting(on("good")))
	l.WaitRunning(running)
	l.WaitPhase(good, v1alpha1.PhaseProvisioned)
	failThree := func(prefix string, options ...lab.MachineOption) {
		for i := range 3 {
			m := l.CreateMachine(fmt.Sprint(prefix, i), append(options, lab.Selecting(on("bad")))...)
			l.WaitPhase(bad, v1alpha1.PhaseFailed)
			wantContains(t, l.WaitCondition(m, v1alpha1.Provisioned, v1alpha1.ReasonProvisioningFailed).Message, "host logs "+bad.Name)
			l.DeleteMachine(m)
			l.Wait("the release", func() bool {
				host := bad.Object()
				return host.Spec.Binding == nil && host.Status.Phase != v1alpha1.PhaseFailed
			})
		}
	}

	step(t, "data that never worked holds no host back", func() {
		failThree("bad-data", lab.Script("#!/bin/sh\nexit 1\n"))
		l.WaitFree(bad)
	})
	step(t, "a host that fails with good data is held back until it is cleaned", func() {
		mend := bad.Break(lab.Bootstrap, "the tenant's output")
		failThree("bad-host")
		why := l.WaitCondition(bad, v1alpha1.Available, v1alpha1.ReasonRepeatedFailures).Message
		if wantContains(t, why, "3 Machines", "host logs "+bad.Name+" --previous", "host clean "+bad.Name); strings.Contains(why, "tenant's output") {
			t.Errorf("the Host keeps the output: %s", why)
		}
		l.WaitEvent("of the hold", func(e corev1.Event) bool { return e.Reason == string(v1alpha1.PhaseQuarantined) })
		next := l.CreateMachine("next", lab.Selecting(on("bad")))
		l.Wait("the Machine to say why it waits", func() bool {
			return strings.Contains(next.Condition(v1alpha1.Provisioned).Message, "1 RepeatedFailures")
		})

		mend()
		if result := l.CoordinatorCommand("host", "clean", bad.Name, "--yes"); result.ExitCode != 0 {
			t.Fatalf("host clean: %+v", result)
		}
		l.WaitProvisioned(next, bad)
	})
	step(t, "a long step shows how long it has run", func() {
		for _, of := range []lab.Conditioned{slow, slowMachine} {
			l.Wait("the step to show", func() bool {
				return strings.Contains(of.Condition(v1alpha1.Provisioned).Message, "running the bootstrap script for over")
			})
		}
		resume()
		l.Wait("the step to go", func() bool { s := slow.Object().Status; return s.Phase == v1alpha1.PhaseProvisioned && s.Step == nil })
	})
	step(t, "an OpenShift Machine shows that its host is off, and runs on", func() {
		waitState := func(want string) {
			l.Wait("the state "+want, func() bool { return running.Object().Annotations["machine.openshift.io/instance-state"] == want })
		}
		addFencer(l, "fencer", good)
		orderPower(t, l, good, "off", 0)
		waitState("Off")
		if state := running.State(); state.Node == "" || state.Conditions[v1alpha1.HostReachable].Reason != v1alpha1.ReasonHostOff {
			t.Errorf("the Machine is %+v", state)
		}
		orderPower(t, l, good, "on", 0)
		good.Agent.Start()
		waitState("Provisioned")
		if c := running.Condition(v1alpha1.HostReachable); c.Reason != "" {
			t.Errorf("the Machine still says %+v", c)
		}
	})
}

func TestAClusterAPIMachineShowsItsHostsOutage(t *testing.T) {
	l, h, m := oneRunning(t, underClusterAPI, steadyLeases, lab.LostHostTimeout(shortLostClock))
	step(t, "an agent that is away is no outage", func() {
		h.Agent.Stop()
		l.WaitPhase(h, v1alpha1.PhaseUnreachable)
		l.WaitCondition(m, v1alpha1.AgentConnected, v1alpha1.ReasonDisconnected)
		if c := m.Condition(clusterv1.ReadyCondition); c.Reason != clusterv1.ReadyReason {
			t.Errorf("Ready is %+v", c)
		}
	})
	step(t, "without its Node, the Machine is neither ready nor false", func() {
		h.KillWorkload()
		waitCore(l, m, clusterv1.MachineInfrastructureReadyCondition, func(c metav1.Condition) bool {
			return c.Status == metav1.ConditionUnknown && c.Reason == string(v1alpha1.ReasonHostUnreachable)
		})
		if state := m.State(); !state.Provisioned {
			t.Errorf("the Machine is %+v", state)
		}
	})
	step(t, "the agent's return ends that", func() {
		h.Agent.Start()
		l.WaitPhase(h, v1alpha1.PhaseProvisioned)
		waitCore(l, m, clusterv1.MachineInfrastructureReadyCondition, func(c metav1.Condition) bool { return c.Status == metav1.ConditionTrue })
	})
}
