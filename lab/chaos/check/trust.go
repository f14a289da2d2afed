package check

import (
	"slices"
	"time"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/chaos/history"
)

// fencedMeansSeen has no BMC's word to go by, since the hosts have none.
func fencedMeansSeen(h *history.History, broken report) {
	for _, host := range h.Of(history.Host) {
		if v, ok := host.First(func(v history.Version) bool { return v.Phase == v1alpha1.PhaseOff || v.Power == v1alpha1.PowerOff }); ok {
			broken(v.Since, "Host %s is said to be off, and no BMC said so", host.Name)
		}
	}
}

func speaksForItself(h *history.History, broken report) {
	for _, n := range h.Noted(history.ReachGranted) {
		broken(n.At, "the gate let the certificate of %s %s", n.Target, n.Detail)
	}
}

// etcdIsDisposable wants nothing to come of a loss of etcd's data in a settled
// fleet, and every host to serve again after it.
func etcdIsDisposable(h *history.History, broken report) {
	began, ended := h.Noted(history.CalmBegan), h.Noted(history.CalmEnded)
	if len(began) == 0 || len(ended) == 0 {
		return // the fleet never settled, which deletionEnds reports
	}
	calm := func(at time.Time) bool { return at.After(began[0].At) && at.Before(ended[0].At) }
	for _, e := range h.Ledger {
		if calm(e.At) && e.Step != history.Census {
			broken(e.At, "%s ran on %s after etcd had lost its data", e.Step, e.Host)
		}
	}
	for _, d := range h.Deletions {
		if calm(d.At) {
			broken(d.At, "%s %s was deleted after etcd had lost its data", d.Kind, d.Name)
		}
	}
	for _, host := range h.Of(history.Host) {
		for i, v := range host.Versions[1:] {
			if before := host.Versions[i]; calm(v.Since) && (v.Binding != before.Binding || v.Stage != before.Stage) {
				broken(v.Since, "the binding of Host %s changed after etcd had lost its data", host.Name)
			}
		}
		if host.Gone.IsZero() && !slices.ContainsFunc(h.Ledger, func(e history.Entry) bool {
			return e.Host == host.Name && e.Step == history.KubeletStarted && e.At.After(ended[0].At)
		}) {
			broken(ended[0].At, "%s never served a Machine again after etcd had lost its data", host.Name)
		}
	}
}
