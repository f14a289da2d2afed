package e2e

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

const nodeNameAnnotation = "remediation.medik8s.io/node-name"

// nodeRemediation is what medik8s's operator makes for a Node. Its owner's kind
// is not installed, so the garbage collector leaves it alone.
func nodeRemediation(l *lab.Lab, node string) *infrav1.HostleaseRemediation {
	o := &infrav1.HostleaseRemediation{ObjectMeta: l.Meta(node)}
	o.Labels = map[string]string{"app.kubernetes.io/part-of": "node-healthcheck-controller"}
	o.Annotations = map[string]string{nodeNameAnnotation: node, "remediation.medik8s.io/template-name": "cycle"}
	o.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: "remediation.medik8s.io/v1alpha1", Kind: "NodeHealthCheck", Name: "workers", UID: "workers", Controller: new(false),
	}}
	return o
}

// withGeneratedName is for a template that may be one of several.
func withGeneratedName(o *infrav1.HostleaseRemediation) *infrav1.HostleaseRemediation {
	o.Name, o.GenerateName = "", o.Name+"-"
	return o
}

// firstAnswer creates the object, and returns its first status.
func firstAnswer(l *lab.Lab, o *infrav1.HostleaseRemediation) (status infrav1.HostleaseRemediationStatus) {
	l.Create(o)
	l.Wait("an answer to "+o.Name, func() bool {
		if got := lab.Get[infrav1.HostleaseRemediation](l, o.Name); got != nil {
			status = got.Status
		}
		return status.Phase != ""
	})
	return status
}

func wantServed(t *testing.T, l *lab.Lab, o *infrav1.HostleaseRemediation) {
	t.Helper()
	if status := firstAnswer(l, o); status.Phase == "Ignored" {
		t.Fatalf("%s is ignored: %s", o.Name, status.Message)
	}
}

func wantIgnored(t *testing.T, l *lab.Lab, o *infrav1.HostleaseRemediation, why string) {
	t.Helper()
	if status := firstAnswer(l, o); status.Phase != "Ignored" || !containsAll(status.Message, why) {
		t.Fatalf("%s has the status %+v, want Ignored and %q", o.Name, status, why)
	}
}

func TestNodeHealthCheckFencesItsNodesHost(t *testing.T) {
	lab.UnderEachAPI(t, func(t *testing.T, api cluster.MachineAPI) {
		l := lab.Start(t, lab.Under(api))
		h, _, _ := oneFenceable(l, lab.Redfish)
		h.PowerOff()
		o := nodeRemediation(l, h.Name)
		if api == cluster.ClusterAPI {
			o = withGeneratedName(o)
		}
		wantServed(t, l, o)
		l.WaitRemediation(l.Machine(o.Name), v1alpha1.RemediationWaiting)
		if !h.OutOfService() {
			t.Error("the Node has no taint")
		}
		l.Coordinator.Replace()
		h.Agent.Start()
		h.StartKubelet()
		l.WaitRemediation(l.Machine(o.Name), v1alpha1.RemediationRecovered)
		l.Delete(o)
		l.Wait("the remediation to end", func() bool { return !h.OutOfService() && h.Object().Spec.Remediation == nil })
		wantCommands(t, h, "off on")
	})
}

func TestNodeHealthCheckReachesNoOtherHost(t *testing.T) {
	l, h, s := hostWithBMC(t)
	// The Machine has the name of one stranger's Node, and the host that of another.
	stranger := registerNode(l, "stranger-"+h.Name, "192.0.2.7", "stranger")
	node := "own-" + h.Name
	m := l.CreateMachine(stranger.Name, lab.KubeletFlags("--name="+node))
	l.Wait("its Node to be linked and Ready", func() bool { return m.State().Node == node && l.NodeReady(node) })
	l.WaitProvisioned(m, h)
	namesake := registerNode(l, h.Name, "192.0.2.8", "namesake")

	early := nodeRemediation(l, stranger.Name)
	early.Annotations = nil // as the operator's first releases made it
	wantIgnored(t, l, early, "Node "+stranger.Name)
	wantIgnored(t, l, nodeRemediation(l, namesake.Name), "Node "+namesake.Name)
	wantResets(t, s)
	l.Delete(early)

	// The operator also serves MachineHealthChecks, and then names the Machine.
	ofMachine := nodeRemediation(l, m.Name)
	ofMachine.Annotations[nodeNameAnnotation] = node
	ofMachine.OwnerReferences[0].Kind = "MachineHealthCheck"
	wantServed(t, l, ofMachine)
	l.Wait("the reset", func() bool { return len(s.Counts().Resets) > 0 })

	// Two health checks that see one failure cause one power cycle.
	second := nodeRemediation(l, node)
	wantIgnored(t, l, second, m.Name)
	l.Delete(ofMachine)
	l.Wait("the second to be out of date", func() bool {
		return containsAll(lab.Get[infrav1.HostleaseRemediation](l, second.Name).Status.Message, "not known to be dead")
	})
	wantResets(t, s, "PowerCycle")
}

// The object is about an earlier Node of that name. The Machine is older than both.
func TestNodeHealthCheckSparesANewerNode(t *testing.T) {
	l, h, s := hostWithBMC(t)
	m := l.CreateMachine("m", lab.Script("#!/bin/sh\n"))
	l.WaitProvisioned(m, h)
	old := withGeneratedName(nodeRemediation(l, h.Name))
	wantIgnored(t, l, old, "no Node "+h.Name)
	time.Sleep(time.Until(old.CreationTimestamp.Add(time.Second))) // creation times are in whole seconds
	l.Create(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: h.Name}, Spec: corev1.NodeSpec{ProviderID: m.State().ProviderID}})
	l.Wait("the Node to be linked", func() bool { return m.State().Node == h.Name })

	// If the old one counted, it would come first.
	current := withGeneratedName(nodeRemediation(l, h.Name))
	l.Create(current)
	l.Wait("a remediation", func() bool { return h.Object().Spec.Remediation != nil })
	if h.Object().Spec.Remediation.Source != string(current.UID) {
		t.Fatal("the host is power-cycled for an object that is older than its Node")
	}
	l.Wait("the old one to be told why", func() bool {
		return containsAll(lab.Get[infrav1.HostleaseRemediation](l, old.Name).Status.Message, "older than Node "+h.Name)
	})
	l.Wait("the reset", func() bool { return len(s.Counts().Resets) > 0 })
	wantResets(t, s, "PowerCycle")
}

// Where a Machine has its Node's name, the operator generates a name for a MachineHealthCheck too.
func TestMachineHealthCheckWithAGeneratedName(t *testing.T) {
	l := lab.Start(t)
	h := l.AddHost("h")
	l.WaitRunning(l.CreateMachine(h.Name))
	o := withGeneratedName(nodeRemediation(l, h.Name))
	o.OwnerReferences[0].Kind = "MachineHealthCheck"
	wantServed(t, l, o)
}

func TestNodeHealthCheckReachesNoOtherCluster(t *testing.T) {
	l, h, _ := oneRunning(t, lab.Under(cluster.ClusterAPI), lab.OwnWorkload)
	l.Must(l.Cluster.Client.Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: h.Name}}))
	wantIgnored(t, l, nodeRemediation(l, h.Name), "Node "+h.Name)
}

func TestNodeHealthCheckEscalates(t *testing.T) {
	l, h, _ := oneRunning(t)
	h.PowerOff()
	timeOut := func(o *infrav1.HostleaseRemediation) {
		kubectl(t, l, "annotate", "hostleaseremediations", o.Name, "remediation.medik8s.io/nhc-timed-out=2026-01-01T00:00:00Z")
		l.Wait("the remediation to end", func() bool { return h.Object().Spec.Remediation == nil })
	}
	slow := withGeneratedName(nodeRemediation(l, h.Name))
	wantServed(t, l, slow)
	timeOut(slow)
	wantContains(t, l.WaitRemediation(l.Machine(slow.Name), "Ignored").Message, "timed it out")

	quick := withGeneratedName(nodeRemediation(l, h.Name))
	quick.Spec = infrav1.HostleaseRemediationSpec{Tries: 1, TimeoutSeconds: 1}
	wantServed(t, l, quick)
	l.WaitRemediation(l.Machine(quick.Name), v1alpha1.RemediationGaveUp)
	kubectl(t, l, "wait", "hostleaseremediations", quick.Name, "--for=condition=Succeeded=False")
	timeOut(quick)
}

func TestNodeHealthCheckHasItsRole(t *testing.T) {
	l := lab.Start(t)
	role := "hostlease-node-health-check-" + l.Namespace
	wantContains(t, l.Kubectl("get", "clusterroles", "-o=name", "-l=rbac.ext-remediation/aggregate-to-ext-remediation=true").Stdout, role)
	l.Create(&rbacv1.RoleBinding{
		ObjectMeta: l.Meta("operator"),
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: "operator"}},
	})
	l.Create(&infrav1.HostleaseRemediationTemplate{ObjectMeta: l.Meta("cycle")})
	wantIgnored(t, l, nodeRemediation(l, "gone"), "Node gone")
	kubectl(t, l, "--as=operator", "get", "hostleaseremediationtemplates", "cycle")
	kubectl(t, l, "--as=operator", "delete", "hostleaseremediations", "gone")
}
