package lifecycle

import (
	"fmt"

	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// watchesKubelet says that the kubelet's silence would count.
func (f *Facts) watchesKubelet() bool {
	m := f.Tenant()
	switch {
	case f.BindingID() == "" || f.Paused():
		return false
	case f.Host == nil: // a server in maintenance is meant to be silent
		return f.Leaving() || m.Failure == nil && !m.ClusterUnknown && !m.HealthChecks.Ours()
	}
	return (f.Leaving() || f.Unheard()) && f.AgentSilent()
}

// NeedsHeartbeat says that the caller must read the Node's Lease, and look
// again now and then: no watch shows a Lease going stale.
func (f *Facts) NeedsHeartbeat() bool {
	return f.Node != nil && !f.Node.Ready && (f.watchesKubelet() || f.Remediation != nil && f.Remediation.Old)
}

// ClockRuns says whether the lost clock runs. If not, it is set back to zero.
func (f *Facts) ClockRuns() bool {
	// A deleted Machine waits only that long for a missing Host.
	return f.watchesKubelet() && (f.Host == nil && f.Leaving() || f.KubeletSilent())
}

func (f *Facts) ClockRanOut() bool { return f.Lost && f.ClockRuns() }

// confirmLost is what must be fresh before GivenUp is acted on.
func (f *Facts) confirmLost() binding.Source {
	if f.Forced() || f.Node == nil && f.Tenant() == nil {
		return 0
	}
	return binding.NodeObject | binding.NodePods
}

// GivenUp says that the deletion goes on without a word from the host. A broken
// switch looks like a dead host, so it never does where two writers could meet.
func (f *Facts) GivenUp() bool {
	switch {
	case f.Power.Fenced, f.vouchedFor():
		return true
	case !f.ClockRanOut(), f.Power.Awaited:
		return false
	case f.Host == nil:
		return f.KubeletSilent() && !f.stateAtStake()
	}
	return !f.stateAtStake()
}

// vouchedFor says that no agent answers, and an operator has said that the host is off.
func (f *Facts) vouchedFor() bool { return f.Forced() && (f.AgentSilent() || f.Etcd != nil) }

func (f *Facts) stateAtStake() bool { return f.Stateful != "" && !f.hostMovedOn() }

// awaitsOnlyCleaning says that no Machine waits with the Host.
func (f *Facts) awaitsOnlyCleaning() bool {
	return f.Leaving() && (f.Tenant() == nil || f.Retiring() && f.GivenUp())
}

// unfenced warns when a deletion ends with no word from the host.
func (f *Facts) unfenced() *binding.Event {
	switch {
	case f.Power.Fenced || f.Cleaned() || f.BindingID() == "":
		return nil
	case f.Forced():
		return &binding.Event{Warning: true, Reason: "Unfenced", Message: "Host " + f.Key.Name + " was retired unfenced and uncleaned, on an operator's word that it is off"}
	case !f.ClockRanOut():
		return nil
	}
	return &binding.Event{Warning: true, Reason: "Unfenced", Message: fmt.Sprintf(
		"Host %s was silent for %s, and its deletion ended unfenced: nothing confirmed that it is off", f.Key.Name, f.SilenceLimit())}
}
