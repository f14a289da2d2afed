package check

import (
	"slices"
	"strings"
	"time"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/chaos/history"
)

// staleWord is how old a fencer's last reading may be, with its pauses and an old snapshot of etcd.
const staleWord = time.Minute

// wasOff says that the BMC had the host off at some moment between the two times.
func wasOff(h *history.History, host string, from, until time.Time) (off bool) {
	for _, n := range h.Notes {
		switch {
		case n.Target != host || n.At.After(until):
		case n.Event == history.BMCOff:
			off = true
		case n.Event == history.BMCOn && n.At.Before(from):
			off = false
		}
	}
	return off
}

func fencedMeansSeen(h *history.History, broken report) {
	saysOff := func(v history.Version) bool {
		return v.Phase == v1alpha1.PhaseOff || v.Power == v1alpha1.PowerOff || v.OutOfService
	}
	for _, o := range h.Objects {
		for i, v := range o.Versions {
			from := v.Since.Add(-staleWord)
			if o.Kind == history.Node && from.Before(o.Created) {
				from = o.Created
			}
			if saysOff(v) && (i == 0 || !saysOff(o.Versions[i-1])) && !wasOff(h, o.Name, from, v.Until) {
				broken(v.Since, "%s %s is said to be off, and no BMC said so", o.Kind, o.Name)
			}
		}
	}
}

// powerOffsHaveOrders belongs to promise 3. It holds each to the tenant that it hit.
func powerOffsHaveOrders(h *history.History, broken report) {
	for _, cut := range h.Noted(history.BMCOff) {
		var tenant history.BindingID
		// recordedUnder has the binding under which each attempt was first seen.
		recordedUnder, requested := map[string]history.BindingID{}, map[history.BindingID]bool{}
		for _, host := range h.Of(history.Host) {
			for _, v := range host.Versions {
				if host.Name != cut.Target || v.Since.After(cut.At) {
					continue
				}
				if tenant = v.Binding; v.Stage == v1alpha1.StageReserved {
					tenant = ""
				}
				for id := range strings.FieldsSeq(v.Attempts) {
					if _, seen := recordedUnder[id]; !seen {
						recordedUnder[id] = v.Binding
					}
				}
				if r := v.Request; r != nil && r.Action == v1alpha1.ActionPowerOff {
					requested[history.BindingID(r.BindingID)] = true
				}
			}
		}
		recorded := tenant == "" && len(recordedUnder) > 0
		for _, binding := range recordedUnder {
			recorded = recorded || binding == tenant
		}
		remedied := slices.ContainsFunc(h.Noted(history.Remediate), func(n history.Note) bool { return n.Detail == string(tenant) && n.At.Before(cut.At) })
		switch {
		case !recorded:
			broken(cut.At, "%s was powered off with no attempt recorded under binding %q", cut.Target, tenant)
		case tenant != "" && !requested[tenant] && !remedied && !ordered(h, cut.Target, tenant, cut.At):
			broken(cut.At, "%s was powered off under binding %s, and nobody had asked for that", cut.Target, tenant)
		}
	}
}
