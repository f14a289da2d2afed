package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

// withSelector returns an object of each kind that selects Hosts.
func withSelector(meta metav1.ObjectMeta, s *metav1.LabelSelector) []client.Object {
	machine, infra := infrav1.HostleaseMachineSpec{HostSelector: s}, infrav1.HostleaseClusterSpec{ControlPlaneHostSelector: s}
	return []client.Object{
		&infrav1.HostleaseMachine{ObjectMeta: meta, Spec: machine},
		&infrav1.HostleaseMachineTemplate{ObjectMeta: meta, Spec: infrav1.HostleaseMachineTemplateSpec{Template: infrav1.HostleaseMachineTemplateResource{Spec: machine}}},
		&infrav1.HostleaseCluster{ObjectMeta: meta, Spec: infra},
		&infrav1.HostleaseClusterTemplate{ObjectMeta: meta, Spec: infrav1.HostleaseClusterTemplateSpec{Template: infrav1.HostleaseClusterTemplateResource{Spec: infra}}},
		&v1alpha1.HostGrant{ObjectMeta: meta, Spec: v1alpha1.HostGrantSpec{Namespace: "team", HostSelector: s}},
	}
}

func TestSelectorThatCannotWorkIsRefused(t *testing.T) {
	l := lab.Start(t)
	long := strings.Repeat("x", 63)
	for text, remedy := range map[string]string{
		`{}`: "",
		`{"matchLabels":{"example.com/a_B.c-1":"","` + long + `":"` + long + `"}}`:                                              "",
		`{"matchExpressions":[{"key":"a","operator":"NotIn","values":[""]},{"key":"b","operator":"DoesNotExist"}]}`:             "",
		`{"matchExpressions":[{"key":"a","operator":"In","values":[` + strings.Repeat(`"x",`, 9998) + `"x"]}]}`:                 "",
		`{"matchExpressions":[` + strings.Repeat(`{"key":"a","operator":"Exists"},`, 299) + `{"key":"a","operator":"Exists"}]}`: "",

		`{"matchExpressions":[{"key":"a","operator":"in","values":["x"]}]}`:     "in that letter case",
		`{"matchExpressions":[{"key":"a","operator":"Gt","values":["1"]}]}`:     "In, NotIn, Exists or DoesNotExist",
		`{"matchExpressions":[{"key":"a","operator":"In"}]}`:                    "add one",
		`{"matchExpressions":[{"key":"a","operator":"Exists","values":["x"]}]}`: "remove them",
		`{"matchExpressions":[{"key":"","operator":"Exists"}]}`:                 "write a label's key",
		`{"matchLabels":{"rack=r1":""}}`:                                        "write it like rack",
		`{"matchLabels":{"rack":"x` + long + `"}}`:                              "63 characters",
	} {
		var selector metav1.LabelSelector
		l.Must(json.Unmarshal([]byte(text), &selector))
		for _, o := range withSelector(l.Meta("tried"), &selector) {
			if err := l.Cluster.Client.Create(t.Context(), o, client.DryRunAll); (err == nil) != (remedy == "") || !strings.Contains(fmt.Sprint(err), remedy) {
				t.Errorf("%T with %.200s: got %.500v, want %q", o, text, err, remedy)
			}
		}
	}

	valueless := &unstructured.Unstructured{}
	l.Must(valueless.UnmarshalJSON([]byte(`{"apiVersion":"hostlease.io/v1alpha1","kind":"HostGrant","metadata":{"name":"g","namespace":"` + l.Namespace +
		`"},"spec":{"namespace":"a","reserved":true,"hostSelector":{"matchLabels":{"site":null}}}}`)))
	wantContains(t, fmt.Sprint(l.Cluster.Client.Create(t.Context(), valueless, client.DryRunAll)), "would select every Host")
}

// An earlier release's CRDs took any selector.
func TestStoredSelectorThatCannotWorkHoldsNothingUp(t *testing.T) {
	c := lab.Apart(t)
	t.Run("Machine", func(t *testing.T) {
		l := lab.StartOn(t, c, lab.Under(cluster.ClusterAPI))
		const rules = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/hostSelector/x-kubernetes-validations"
		bad := map[string]string{"no such key": "r1"}
		patchCRD := func(patch string, refuses bool) {
			kubectl(t, l, "patch", "crd", hostleaseMachineResource, "--type=json", "--patch="+patch)
			l.Wait("the CRD to take effect", func() bool {
				o := withSelector(l.Meta("tried"), &metav1.LabelSelector{MatchLabels: bad})[0]
				return apierrors.IsInvalid(c.Client.Create(t.Context(), o, client.DryRunAll)) == refuses
			})
		}
		shipped := l.Kubectl("get", "crd", hostleaseMachineResource, "--output=jsonpath={"+strings.NewReplacer("/0", "[0]", "/", ".").Replace(rules)+"}").Stdout

		l.Coordinator.Stop()
		patchCRD(fmt.Sprintf(`[{"op":"remove","path":%q}]`, rules), false)
		m := l.CreateMachine("m", lab.Selecting(bad))
		patchCRD(fmt.Sprintf(`[{"op":"add","path":%q,"value":%s}]`, rules, shipped), true)
		l.Coordinator.Start()

		l.Wait("the Machine to name its selector", func() bool {
			return strings.Contains(fmt.Sprint(lab.Get[infrav1.HostleaseMachine](l, m.Name).Status), "hostSelector")
		})
		lab.Edit(l, m.Name, func(o *infrav1.HostleaseMachine) { o.Spec.HostReuse = true })
		l.DeleteMachine(m)
		l.WaitGone(m)
	})
}
