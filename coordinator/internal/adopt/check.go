package adopt

import (
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

func checkHost(h *v1alpha1.Host, wanted *v1alpha1.Binding) error {
	describe := fmt.Sprintf("see 'kubectl -n %s describe hosts.hostlease.io %s'", h.Namespace, h.Name)
	switch b := h.Spec.Binding; {
	case b != nil && (b.ID != wanted.ID || b.Stage != v1alpha1.StageBound):
		return fmt.Errorf("Host %s is bound to Machine %s already; %s", h.Name, path.Join(b.Machine.Namespace, b.Machine.Name), describe)
	case h.DeletionTimestamp != nil || binding.Paused(h):
		return fmt.Errorf("Host %s is paused, uninstalled or being deleted; %s", h.Name, describe)
	case !meta.IsStatusConditionTrue(h.Status.Conditions, string(v1alpha1.AgentConnected)):
		return fmt.Errorf("Host %s has no live agent; run 'hostlease-agent doctor' on the server, and check that the coordinator runs", h.Name)
	case b != nil:
	case h.Status.Phase == v1alpha1.PhaseQuarantined && h.Status.UnknownBindingID != wanted.ID || h.Status.Phase == v1alpha1.PhaseDeprovisioning:
		return fmt.Errorf("Host %s is %s; %s", h.Name, h.Status.Phase, describe)
	case h.Spec.Request != nil || h.Spec.Fencing != nil && len(h.Spec.Fencing.Open) > 0:
		return fmt.Errorf("Host %s has an order with no outcome yet; %s", h.Name, describe)
	case h.Status.KeptFor != "" && h.Status.UnknownBindingID != wanted.ID:
		return fmt.Errorf("Host %s keeps the data of %s, which this Machine's release would wipe; %s", h.Name, h.Status.KeptFor, describe)
	}
	return nil
}

// checkSameServer keeps a release from cleaning one server and deleting another's Node.
func checkSameServer(h *v1alpha1.Host, n *corev1.Node) error {
	var same, different []string
	for _, id := range []struct{ kind, host, node string }{
		{"machine ID", h.Status.Identity.MachineID, n.Status.NodeInfo.MachineID},
		{"system UUID", h.Status.Identity.UUID, n.Status.NodeInfo.SystemUUID},
	} {
		switch {
		case id.host == "" || id.node == "":
		case strings.EqualFold(id.host, id.node):
			same = append(same, id.kind)
		default:
			different = append(different, fmt.Sprintf("its %s is %s, and the host's is %s", id.kind, id.node, id.host))
		}
	}
	switch info := n.Status.NodeInfo; {
	case info.MachineID == "" && info.SystemUUID == "":
		return fmt.Errorf("nothing shows that Node %s is host %s: its kubelet has reported no machine ID or system UUID; "+
			"check --node, and that the kubelet can read /etc/machine-id", n.Name, h.Name)
	case len(same)+len(different) == 0:
		return fmt.Errorf("nothing shows that Node %s is host %s: they have reported no machine ID or system UUID to compare; "+
			"run this release of the agent as root, on a system with /etc/machine-id", n.Name, h.Name)
	case len(same) == 0, len(different) > 0 && !newMachineID(h, n):
		return fmt.Errorf("Node %s is another server than host %s: %s; name the host's own Node with --node", n.Name, h.Name, strings.Join(different, ", and "))
	}
	return nil
}

// newMachineID allows the one difference that a single server can show: a kubelet
// keeps the machine ID that it read at its start. Copies of one disk share a machine
// ID and some boards a UUID, so this takes both the UUID and an address in common.
func newMachineID(h *v1alpha1.Host, n *corev1.Node) bool {
	return strings.EqualFold(h.Status.Identity.UUID, n.Status.NodeInfo.SystemUUID) &&
		slices.ContainsFunc(n.Status.Addresses, func(a corev1.NodeAddress) bool {
			return a.Type == corev1.NodeInternalIP && slices.Contains(h.Status.Addresses, a.Address)
		})
}
