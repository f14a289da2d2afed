package reconcile

import (
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/lifecycle"
)

// noteBootstrap rides on the write that gives h its next binding, which may be nil.
func (p *pass) noteBootstrap(h *v1alpha1.Host) {
	f := &p.facts
	known := f.Recorded()
	if b := f.BootstrapAt(bindingOf(h).Stage, p.peers); b != known.Bootstrap {
		known.Bootstrap, h.Spec.LastKnown = b, &known
	}
}

// forgetFailures rides on the write that closes an operator's cleaning.
func forgetFailures(h *v1alpha1.Host) {
	if known := h.Spec.LastKnown; known != nil && known.Bootstrap != nil {
		known.Bootstrap.Failures = nil
	}
}

// peers reads caches alone: a stale one delays a hold by a Machine, or makes one that a command undoes.
func (p *pass) peers(digest string) (peers []lifecycle.Peer) {
	for _, h := range p.io.Hosts.All() {
		known := h.Spec.LastKnown
		if h.Name == p.facts.Key.Name || known == nil || known.Bootstrap == nil || known.Bootstrap.Digest != digest {
			continue
		}
		peer := lifecycle.Peer{Bootstrap: *known.Bootstrap}
		ref, c := binding.MachineOf(h), meta.FindStatusCondition(h.Status.Conditions, string(v1alpha1.Provisioned))
		if bindingOf(h).ID == peer.BindingID && c != nil && c.Reason == string(v1alpha1.ReasonProvisioned) {
			if m := p.api.Get(ref.Name); m != nil && m.Is(ref) && m.Provisioned() {
				peer.ProvisionedAt, peer.Joined = c.LastTransitionTime.Time, m.LinkedNode != nil
			}
		}
		peers = append(peers, peer)
	}
	return peers
}
