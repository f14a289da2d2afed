// Package grants turns HostGrants into what decisions go by.
//
// A HostGrant that cannot be read never widens what any namespace may have.
package grants

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/hostlease/hostlease/coordinator/api/lenient"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/machineapi"
)

// Nobody is the key, and no namespace's name, under which [Read] puts the
// reserved grants that it cannot read. Their Hosts are offered to no one else.
const Nobody = "(nobody)"

// Read returns the grants in force, each namespace's sorted by name. It also returns
// the cause and the remedy for each HostGrant that cannot be read, by its name.
func Read(all []*v1alpha1.HostGrant) (binding.Grants, map[string]error) {
	gs, problems := binding.Grants{}, map[string]error{}
	add := func(g *binding.Grant) { gs[g.Namespace] = append(gs[g.Namespace], g) }
	for _, o := range slices.SortedFunc(slices.Values(all), func(a, b *v1alpha1.HostGrant) int { return cmp.Compare(a.Name, b.Name) }) {
		if o.DeletionTimestamp != nil {
			continue
		}
		g, err := read(o)
		if err == nil {
			add(g)
			continue
		}
		effect := "gives nothing"
		if o.Spec.Reserved {
			effect += ", and keeps every Host that it may mean from the others"
			add(&binding.Grant{Name: o.Name, Namespace: Nobody, Selector: readablePart(o.Spec.HostSelector), Reserved: true})
		}
		if o.Spec.Namespace == o.Namespace { // with no grant at all, it would have every Host
			add(&binding.Grant{Name: o.Name, Namespace: o.Namespace, Selector: labels.Nothing(), Max: binding.Unlimited})
		}
		problems[o.Name] = fmt.Errorf("%w. HostGrant %s %s. Mend it with 'kubectl -n %s edit hostgrant %s'", err, o.Name, effect, o.Namespace, o.Name)
	}
	return gs, problems
}

func read(o *v1alpha1.HostGrant) (*binding.Grant, error) {
	if problem := lenient.ReportOf(o).Problem; problem != "" {
		return nil, errors.New(problem)
	}
	selector, err := machineapi.Selector("spec.hostSelector", o.Spec.HostSelector)
	return &binding.Grant{
		Name: o.Name, Namespace: o.Spec.Namespace, Selector: selector,
		Max:      int(ptr.Deref(o.Spec.MaxHosts, binding.Unlimited)),
		Reserved: o.Spec.Reserved, InPlaceReuse: o.Spec.InPlaceReuse,
	}, err
}

// readablePart leaves out the terms that cannot be read. So it matches every Host that s may mean.
func readablePart(s *metav1.LabelSelector) labels.Selector {
	if s == nil {
		return labels.Everything()
	}
	terms := slices.Clone(s.MatchExpressions)
	for key, value := range s.MatchLabels {
		terms = append(terms, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value}})
	}
	var readable labels.Requirements
	for _, term := range terms {
		if one, err := machineapi.Selector("", &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{term}}); err == nil {
			requirements, _ := one.Requirements()
			readable = append(readable, requirements...)
		}
	}
	return labels.NewSelector().Add(readable...)
}

// Offered returns the Hosts that a namespace may have, room aside.
func Offered(gs binding.Grants, namespace string, hosts []*v1alpha1.Host) []*v1alpha1.Host {
	relevant := binding.Grants{}
	for name, own := range gs {
		if name == namespace || slices.ContainsFunc(own, func(g *binding.Grant) bool { return g.Reserved }) {
			relevant[name] = own
		}
	}
	return slices.DeleteFunc(slices.Clone(hosts), func(h *v1alpha1.Host) bool { return !relevant.Offered(namespace, h) })
}

// Usage counts the Hosts that count against g's maximum, and those that it selects.
func Usage(gs binding.Grants, g *binding.Grant, hosts []*v1alpha1.Host) (used, selected int) {
	for _, h := range hosts {
		if g.Selects(h) {
			selected++
		}
		if binding.Holder(h) == g.Namespace && gs.Counts(g, h) {
			used++
		}
	}
	return used, selected
}
