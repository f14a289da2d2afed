package check

import (
	"slices"
	"time"

	"github.com/hostlease/hostlease/lab/chaos/history"
)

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
