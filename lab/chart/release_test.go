package chart

import (
	"os"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/tools"
)

// operator types commands at a cluster.
type operator struct {
	t                   *testing.T
	kubeconfig, kubectl string
}

func (o operator) do(command string) string {
	o.t.Helper()
	out, err := o.try(command, "")
	must(o.t, err)
	return out
}

func (o operator) try(command, input string) (string, error) {
	words := strings.Fields(command)
	if words[0] == "kubectl" {
		words[0] = o.kubectl
	}
	return run(o.t, o.kubeconfig, input, words[0], words[1:]...)
}

func (o operator) want(command, output string) {
	o.t.Helper()
	if got := strings.TrimSpace(o.do(command)); got != output {
		o.t.Errorf("%s prints %q, want %q", command, got, output)
	}
}

func TestLifeOfARelease(t *testing.T) {
	needHelm(t)
	kubectl, err := tools.Kubectl.Path(t.Context())
	must(t, err)
	c, err := cluster.Start(t.Context())
	must(t, err)
	t.Cleanup(func() {
		must(t, c.Stop())
		must(t, os.RemoveAll(c.Dir))
	})
	o := operator{t, c.Kubeconfig, kubectl}
	const (
		first       = " hostlease " + source + " --namespace=hostlease"
		second      = " hostlease " + source + " --namespace=east --set=crds.enabled=false,gate.service.nodePort=32380"
		mayList     = "kubectl auth can-i list nodes --as=system:serviceaccount:"
		podSecurity = ` --output=jsonpath={.metadata.labels.pod-security\.kubernetes\.io/enforce}`
		category    = "kubectl get crd hosts.hostlease.io --output=jsonpath={.spec.names.categories[0]}"
	)

	o.do("helm install" + first + " --create-namespace")
	takeOver := " --take-ownership"
	if !strings.HasPrefix(o.do("helm version --short"), "v3.") {
		takeOver += " --force-conflicts"
		o.want("kubectl get namespace hostlease"+podSecurity, "restricted")
	}
	o.do("kubectl wait --for=condition=Established crd/hosts.hostlease.io")
	_, err = o.try("kubectl create --namespace=hostlease --filename=-", "apiVersion: hostlease.io/v1alpha1\nkind: Host\nmetadata: {name: h}")
	must(t, err)
	o.do("kubectl create secret generic hostlease-ca --namespace=hostlease")
	wantKept := func() {
		t.Helper()
		o.want("kubectl get --namespace=hostlease namespace/hostlease crd/hosts.hostlease.io host/h secret/hostlease-ca "+
			"--output=jsonpath={.items[*].metadata.deletionTimestamp}", "")
	}

	// A namespace that was there before is not restricted, and a second release takes nothing from the first.
	o.do("kubectl create namespace east")
	if notes := o.do("helm install" + second); !strings.Contains(notes, "kubectl label") {
		t.Errorf("the notes do not say how to label the namespace:\n%s", notes)
	}
	o.do("helm upgrade" + second)
	o.want("kubectl get namespace east"+podSecurity, "")
	o.want(mayList+"east:hostlease-coordinator", "yes")
	o.do("helm uninstall hostlease --namespace=east")
	o.want(mayList+"hostlease:hostlease-coordinator", "yes")

	// An upgrade renews the CRDs, and spares a namespace that has lost Helm's annotations.
	o.do(`kubectl patch crd hosts.hostlease.io --field-manager=helm --type=merge --patch={"spec":{"names":{"categories":null}}}`)
	o.do(`kubectl patch namespace hostlease --type=merge --patch={"metadata":{"annotations":null}}`)
	o.do("helm upgrade" + first + " --set=namespace.enabled=false")
	o.want(category, "hostlease")
	wantKept()

	o.do("helm upgrade" + first + " --set=crds.enabled=false")
	wantKept()
	o.do("helm upgrade" + first + " --reset-values")
	o.do("helm uninstall hostlease --namespace=hostlease")
	o.want("kubectl get deployments,services --namespace=hostlease --output=name", "")
	wantKept()

	// A new release takes up what was kept, and the plain manifests' objects too.
	o.do("kubectl apply --filename=" + packaging + "manifests/coordinator.yaml")
	o.do("helm install" + first + " --create-namespace --set=image.tag=next" + takeOver)
	o.want("kubectl get deployment hostlease-coordinator --namespace=hostlease --output=jsonpath={..image}", "localhost/hostlease-coordinator:next")
	wantKept()
}
