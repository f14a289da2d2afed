package grants

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

func grant(name, namespace string, edits ...func(*v1alpha1.HostGrant)) *v1alpha1.HostGrant {
	g := &v1alpha1.HostGrant{ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: name}, Spec: v1alpha1.HostGrantSpec{Namespace: namespace}}
	for _, edit := range edits {
		edit(g)
	}
	return g
}

func east(g *v1alpha1.HostGrant) {
	g.Spec.HostSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"site": "east"}}
}

func mistyped(g *v1alpha1.HostGrant) {
	g.Spec.HostSelector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: "rack", Operator: "in", Values: []string{"r1"}}}
}

func reserved(g *v1alpha1.HostGrant) { g.Spec.Reserved = true }

func deleting(g *v1alpha1.HostGrant) { g.DeletionTimestamp = new(metav1.Now()) }

func host(site, holder string) *v1alpha1.Host {
	h := &v1alpha1.Host{ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Labels: map[string]string{"site": site}}}
	if holder != "" {
		h.Spec.Binding = &v1alpha1.Binding{Machine: v1alpha1.MachineReference{Namespace: holder}}
	}
	return h
}

func TestRead(t *testing.T) {
	for name, tc := range map[string]struct {
		grant      *v1alpha1.HostGrant
		east, west string // who is offered a Host there
		unreadable bool
	}{
		"a grant gives what it selects":             {grant("g", "a", east), "a b fleet", "b fleet", false},
		"a reservation keeps the others out":        {grant("g", "a", east, reserved), "a", "b fleet", false},
		"one that is being deleted is out of force": {grant("g", "a", east, reserved, deleting), "b fleet", "b fleet", false},
		"an unreadable one gives nothing":           {grant("g", "a", east, mistyped), "b fleet", "b fleet", true},
		"it still reserves what it may mean":        {grant("g", "a", east, mistyped, reserved), "", "b fleet", true},
		"it still holds the Hosts' own namespace":   {grant("g", "fleet", east, mistyped), "b", "b", true},
	} {
		gs, problems := Read([]*v1alpha1.HostGrant{tc.grant, grant("all", "b")})
		for site, want := range map[string]string{"east": tc.east, "west": tc.west} {
			var offered []string
			for _, namespace := range []string{"a", "b", "fleet"} {
				if gs.Offered(namespace, host(site, "")) {
					offered = append(offered, namespace)
				}
			}
			if got := strings.Join(offered, " "); got != want {
				t.Errorf("%s: the %s is offered to %q, want %q", name, site, got, want)
			}
		}
		if (problems["g"] != nil) != tc.unreadable || problems["all"] != nil {
			t.Errorf("%s: got the problems %v", name, problems)
		}
	}
}

func TestUsage(t *testing.T) {
	gs, _ := Read([]*v1alpha1.HostGrant{grant("g", "a", east)})
	hosts := []*v1alpha1.Host{host("east", "a"), host("east", "b"), host("east", ""), host("west", "a"), host("west", "")}
	if used, selected := Usage(gs, gs["a"][0], hosts); used != 2 || selected != 3 {
		t.Errorf("got %d used and %d selected, want 2 and 3", used, selected)
	}
}
