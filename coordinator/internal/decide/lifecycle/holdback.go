package lifecycle

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

const (
	// holdBackAfter is how many Machines in a row a host may fail.
	holdBackAfter = 3
	maxCauseBytes = 512
)

// Peer is another host whose latest Machine had the same data.
type Peer struct {
	v1alpha1.Bootstrap
	// ProvisionedAt is set while it works for that Machine. Joined says that the Machine has a Node.
	ProvisionedAt time.Time
	Joined        bool
}

// BootstrapAt returns the Host's record of its bootstrap, once its binding is at the stage.
// The outcome is taken when the release is ordered, since that erases it. peers is seldom called.
func (f *Facts) BootstrapAt(next v1alpha1.Stage, peers func(digest string) []Peer) *v1alpha1.Bootstrap {
	last, m := f.Recorded().Bootstrap, f.Tenant()
	switch {
	case m == nil:
	case f.Stage() == v1alpha1.StageReserved && next == v1alpha1.StageBound:
		return f.bootstrapStarted(last, m)
	case f.Stage() == v1alpha1.StageBound && next == v1alpha1.StageReleasing && last != nil && last.BindingID == f.BindingID():
		return f.bootstrapEnded(*last, m, peers)
	}
	return last
}

func (f *Facts) bootstrapStarted(last *v1alpha1.Bootstrap, m *binding.Machine) *v1alpha1.Bootstrap {
	if len(m.Bootstrap.Data) == 0 {
		return last
	}
	b := &v1alpha1.Bootstrap{BindingID: f.BindingID(), Digest: digest(m), StartedAt: metav1.NewTime(f.Now)}
	if last != nil && last.Digest == b.Digest {
		b.Failures = last.Failures
	}
	return b
}

// digest goes by content, since a Secret or a template can be edited in place.
func digest(m *binding.Machine) string {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q %v\n", m.Ref.Namespace, m.KubernetesVersion, ptr.Deref(m.Image, binding.Image{}))
	sum.Write(lease.KubeadmToken.ReplaceAll(m.Bootstrap.Data, nil))
	return hex.EncodeToString(sum.Sum(nil)[:4])
}

func (f *Facts) bootstrapEnded(b v1alpha1.Bootstrap, m *binding.Machine, peers func(string) []Peer) *v1alpha1.Bootstrap {
	now := metav1.NewTime(f.Now)
	if f.Provisioned() && (m.LinkedNode != nil || f.RunsNode()) {
		b.SucceededAt, b.Failures = &now, nil
		return &b
	}
	cause := f.failureCause(m, f.Now.Sub(b.StartedAt.Time))
	if cause == "" {
		return &b
	}
	failures := ptr.Deref(b.Failures, v1alpha1.Failures{Since: now})
	failures.Count, failures.Cause = failures.Count+1, cause
	b.Failures = &failures
	failures.HeldBack = failures.Count >= holdBackAfter && hostAtFault(b, peers(b.Digest), f.Provisioned())
	return &b
}

// failureCause is for a Machine that got no Node. It is "" if that says nothing of the
// host, as after a quick scale-down. It has none of a step's output, which may show secrets.
func (f *Facts) failureCause(m *binding.Machine, ran time.Duration) string {
	switch {
	case f.Reports(lease.ProvisioningFailed):
		return lease.Message(lease.Headline(f.Report().Message), maxCauseBytes)
	case m.Failure != nil && m.Failure.Reason == v1alpha1.ReasonProvisioningFailed:
		return "provisioning failed"
	case m.Failure != nil, !m.MayHaveOrdered(), ran < f.LostTimeout, f.Provisioned() && f.NodesDown != nil:
		return ""
	case f.Provisioned():
		return fmt.Sprintf("it was deleted with no Node after %s", ran.Round(time.Second))
	}
	return fmt.Sprintf("it was deleted, still provisioning, after %s", ran.Round(time.Second))
}

// neverJoined says that a Releasing Host's Machine had time to get a Node, and got none.
func (f *Facts) neverJoined() bool {
	b := f.Recorded().Bootstrap
	return b != nil && b.BindingID == f.BindingID() && b.SucceededAt == nil && f.Now.Sub(b.StartedAt.Time) >= f.LostTimeout
}

// hostAtFault tells a bad host from bad data and from an outage, which fail on every host.
// Another host must have succeeded before this one's last try began. That alone proves
// little, so it must also have begun after the first failure, or no other host may be failing.
func hostAtFault(own v1alpha1.Bootstrap, peers []Peer, needsNode bool) bool {
	var succeeded, othersFail bool
	for _, p := range peers {
		at := ptr.Deref(p.SucceededAt, metav1.Time{}).Time
		if at.IsZero() && (p.Joined || !needsNode) {
			at = p.ProvisionedAt
		}
		switch {
		case at.IsZero():
			othersFail = othersFail || p.Failures != nil
		case at.After(own.StartedAt.Time):
			othersFail = othersFail || p.Failures != nil // it may only have outlasted an outage
		case p.StartedAt.After(own.Failures.Since.Time):
			return true
		default:
			succeeded = true
		}
	}
	return succeeded && !othersFail
}

// heldBack says why a free host takes no more Machines, or returns "".
func (f *Facts) heldBack() string {
	b := f.Recorded().Bootstrap
	if f.Binding() != nil || !b.HeldBack() {
		return ""
	}
	return fmt.Sprintf("The host failed %d Machines in a row, while another succeeded with the same data. The last one: %s. For its output, run %s",
		b.Failures.Count, b.Failures.Cause, f.logsCommand(" --previous", f.Key.Namespace))
}

func (f *Facts) logsCommand(flags, namespace string) string {
	return fmt.Sprintf("'hostlease-coordinator host logs %s%s --namespace %s'", f.Key.Name, flags, namespace)
}
