package binding

import (
	"cmp"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lease"
)

// Unlimited is the Max of a grant without maxHosts.
const Unlimited = math.MaxInt32

// Grant is what a HostGrant comes down to.
type Grant struct {
	Name, Namespace        string
	Selector               labels.Selector
	Max                    int
	Reserved, InPlaceReuse bool
}

// Selects says that the grant is about the Host.
func (g *Grant) Selects(h *v1alpha1.Host) bool { return g.Selector.Matches(labels.Set(h.Labels)) }

// Grants are those in force, by the namespace that they are for. They are never changed.
type Grants map[string][]*Grant

// Offered says that a grant lets the namespace have the Host, room aside. The
// Host's own namespace needs none, but is held to any that it has.
func (gs Grants) Offered(namespace string, h *v1alpha1.Host) bool {
	own := gs[namespace]
	granted := len(own) == 0 && namespace == h.Namespace || slices.ContainsFunc(own, func(g *Grant) bool { return g.Selects(h) })
	reserves := func(g *Grant) bool { return g.Reserved && g.Selects(h) }
	if !granted || slices.ContainsFunc(own, reserves) {
		return granted
	}
	for _, others := range gs {
		if slices.ContainsFunc(others, reserves) {
			return false
		}
	}
	return true
}

// InPlace says that the Host may pass to and from the namespace with no reinstall.
func (gs Grants) InPlace(namespace string, h *v1alpha1.Host) bool {
	return slices.ContainsFunc(gs[namespace], func(g *Grant) bool { return g.InPlaceReuse && g.Selects(h) })
}

// Counts says that a Host which g's namespace holds counts against g. One that
// none of its grants selects counts against all, or a change of labels would make room.
func (gs Grants) Counts(g *Grant, h *v1alpha1.Host) bool {
	return g.Selects(h) || !slices.ContainsFunc(gs[g.Namespace], func(other *Grant) bool { return other.Selects(h) })
}

// Holder is the namespace that has the Host, or whose data it keeps, or "".
func Holder(h *v1alpha1.Host) string {
	switch {
	case h.Spec.Binding != nil:
		return cmp.Or(h.Spec.Binding.Machine.Namespace, h.Namespace)
	case h.Spec.LastKnown != nil:
		return PoolOf(lease.Pool(h.Spec.LastKnown.KeptFor), h.Namespace).Namespace
	}
	return ""
}

// Confirmation is the verdict on a provisional reservation.
type Confirmation uint8

// The verdicts.
const (
	Undecided Confirmation = iota
	Confirmed
	Denied
)

// NotGranted is for the objects of a namespace that has no grant.
func NotGranted(t v1alpha1.ConditionType, namespace, hostNamespace string) *Condition {
	return False(t, v1alpha1.ReasonNotGranted, "No HostGrant gives namespace %s any Host. Ask the fleet's operators to apply this: "+
		`{"apiVersion": "%s", "kind": "HostGrant", "metadata": {"name": "%[1]s", "namespace": "%[3]s"}, "spec": {"namespace": "%[1]s"}}`, namespace, v1alpha1.GroupVersion, hostNamespace)
}

// UnknownTenant is no namespace, so such a host passes on only by a reinstall.
const UnknownTenant = "*"

// LastTenant is the namespace whose Machine last ran on the host, or "". The journal
// and the Host both have it, so that losing either loses nothing.
func (f *HostFacts) LastTenant() string {
	if r := f.Report(); r != nil && r.LastTenant != nil {
		if len(r.LastTenant.Namespace) > validation.DNS1123LabelMaxLength {
			return UnknownTenant
		}
		return cmp.Or(r.LastTenant.Namespace, f.Key.Namespace)
	}
	return f.TenantName(f.Recorded().LastTenant)
}

// TenantName reads a stored tenant, which may be nil.
func (f *HostFacts) TenantName(t *v1alpha1.Tenant) string {
	if t == nil {
		return ""
	}
	return cmp.Or(t.Namespace, f.Key.Namespace)
}

// StoredTenant undoes TenantName.
func (f *HostFacts) StoredTenant(namespace string) *v1alpha1.Tenant {
	switch namespace {
	case "":
		return nil
	case f.Key.Namespace:
		return &v1alpha1.Tenant{}
	}
	return &v1alpha1.Tenant{Namespace: namespace}
}
