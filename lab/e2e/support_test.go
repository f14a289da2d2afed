package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/proxy"
)

// dropFinalizers kills the coordinator and deletes a Machine behind its back.
func dropFinalizers(l *lab.Lab, m *lab.Machine) {
	l.Coordinator.Kill()
	l.DeleteMachine(m)
	l.Kubectl("patch", "machines.machine.openshift.io", m.Name, "--type=merge", `--patch={"metadata":{"finalizers":null}}`)
	l.WaitGone(m)
}

// startHost is AddHost for a host that will not become Available.
func startHost(l *lab.Lab, name string) *lab.Host {
	h := l.NewHost(name)
	h.Enroll()
	h.Agent.Start()
	return h
}

func containsAll(text string, parts ...string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}

func wantContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	if !containsAll(text, parts...) {
		t.Errorf("%q lacks one of %q", text, parts)
	}
}

// waitAnswered waits until the server has answered a call that was held.
func waitAnswered(l *lab.Lab, c *lab.Coordinator, match proxy.Match) {
	l.Wait("the held call's answer", func() bool {
		return slices.ContainsFunc(c.Proxy.Calls(), func(call proxy.Call) bool { return match(call) && call.Status != 0 })
	})
}

// oneRunning returns a lab with one Machine whose Node is Ready.
func oneRunning(t *testing.T, options ...lab.Option) (*lab.Lab, *lab.Host, *lab.Machine) {
	l := lab.Start(t, options...)
	h := l.AddHost("h")
	m := l.CreateMachine("m")
	l.WaitRunning(m)
	return l, h, m
}

// outlastClock returns once a whole lost clock has run, on another host.
func outlastClock(l *lab.Lab) {
	labels := map[string]string{"role": "timer"}
	h := l.AddHost("timer", lab.Labels(labels))
	m := l.CreateMachine("timer", lab.Selecting(labels), lab.Script("#!/bin/sh\n"))
	l.WaitProvisioned(m, h)
	h.PowerOff()
	l.DeleteMachine(m)
	l.WaitGone(m)
}

func forceDeleteHost(l *lab.Lab, h *lab.Host) {
	lab.Edit(l, h.Name, func(host *v1alpha1.Host) { host.Finalizers = nil })
	l.DeleteHost(h)
	l.WaitHostGone(h)
}

func wantUntouched(t *testing.T, l *lab.Lab, h *lab.Host) {
	t.Helper()
	l.WantRan(h, lab.DeprovisionHook, 0)
	if n := h.Node(); n == nil || n.Spec.Unschedulable || !h.HasWorkload() {
		t.Errorf("the Node or its kubelet was touched: %+v", n)
	}
}
