package binding

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

// Kind is the kind of a [Key].
type Kind = v1alpha1.MachineKind

// HostKind is the one Kind that is no Machine's.
const HostKind Kind = "Host"

// Key names a Host or a Machine.
type Key struct {
	Kind Kind
	types.NamespacedName
}

// HostKey names a Host.
func HostKey(host types.NamespacedName) Key { return Key{HostKind, host} }

// MachineRef names one Machine. A later one of the same name has another ID.
type MachineRef struct {
	Key
	ID string
}

// MachineOf returns the Machine that the Host's binding names, or zero. A reference
// that was stored without a namespace means the Host's own.
func MachineOf(h *v1alpha1.Host) MachineRef {
	if h == nil || h.Spec.Binding == nil {
		return MachineRef{}
	}
	m := h.Spec.Binding.Machine
	return MachineRef{Key{m.Kind, types.NamespacedName{Namespace: cmp.Or(m.Namespace, h.Namespace), Name: m.Name}}, m.ID}
}

// Stored is the reference as a Host in that namespace has it.
func (r MachineRef) Stored(hostNamespace string) v1alpha1.MachineReference {
	stored := v1alpha1.MachineReference{Kind: r.Kind, Name: r.Name, ID: r.ID}
	if r.Namespace != hostNamespace {
		stored.Namespace = r.Namespace
	}
	return stored
}

const providerIDPrefix = "hostlease://"

// HostOf returns the host in one of our providerIDs, else "".
func HostOf(providerID string) string {
	rest, ours := strings.CutPrefix(providerID, providerIDPrefix)
	if !ours {
		return ""
	}
	host, _, _ := strings.Cut(rest, "/")
	return host
}

// ProviderID names a binding to Kubernetes. An adopted Node, if there is one, keeps the one that it has.
func ProviderID(host, bindingID string, adopted *v1alpha1.AdoptedNode) string {
	if adopted != nil && adopted.ProviderID != "" {
		return adopted.ProviderID
	}
	return providerIDPrefix + host + "/" + bindingID
}
