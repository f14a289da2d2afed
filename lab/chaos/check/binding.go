package check

import (
	"time"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/chaos/history"
)

// bound is a binding that got past Reserved, with the Version that first shows it.
type bound struct {
	history.Version
	host *history.Object
}

func bindings(h *history.History) map[history.BindingID]bound {
	all := map[history.BindingID]bound{}
	for _, host := range h.Of(history.Host) {
		for _, v := range host.Versions {
			if _, seen := all[v.Binding]; !seen && v.Binding != "" && v.Stage != v1alpha1.StageReserved {
				all[v.Binding] = bound{v, host}
			}
		}
	}
	return all
}

func has(binding history.BindingID) func(history.Version) bool {
	return func(v history.Version) bool { return v.Binding == binding }
}

// committed returns the Machine that committed to a binding, and when.
func committed(h *history.History, binding history.BindingID) (*history.Object, time.Time) {
	for _, m := range h.Of(history.Machine) {
		if v, ok := m.First(has(binding)); ok {
			return m, v.Since
		}
	}
	return nil, time.Time{}
}

func provisions(e history.Entry) bool {
	return e.Step == history.ProvisionHook || e.Step == history.Bootstrap
}

func oneToOne(h *history.History, broken report) {
	ofMachine, machineOf := map[string]history.BindingID{}, map[history.BindingID]string{}
	pair := func(v history.Version) {
		if other := ofMachine[v.MachineID]; other != "" && other != v.Binding {
			broken(v.Since, "the Machine with ID %s has binding %s to %s, and also binding %s", v.MachineID, v.Binding, v.Host, other)
		}
		if other := machineOf[v.Binding]; other != "" && other != v.MachineID {
			broken(v.Since, "binding %s to %s serves the Machines with IDs %s and %s", v.Binding, v.Host, v.MachineID, other)
		}
		ofMachine[v.MachineID], machineOf[v.Binding] = v.Binding, v.MachineID
	}
	for _, m := range h.Of(history.Machine) {
		for _, v := range m.Versions {
			if v.Binding != "" {
				pair(v)
			}
		}
	}
	for _, b := range bindings(h) {
		pair(b.Version)
	}

	ranOn := map[history.BindingID]string{}
	for _, e := range h.Ledger {
		if e.Step != history.Bootstrap {
			continue
		}
		if first := ranOn[e.Binding]; first != "" {
			broken(e.At, "the bootstrap of binding %s ran on %s, and before that on %s", e.Binding, e.Host, first)
		}
		ranOn[e.Binding] = e.Host
	}
}

func recordFirst(h *history.History, broken report) {
	all := bindings(h)
	for _, e := range h.Ledger {
		if !provisions(e) {
			continue
		}
		if b, ok := all[e.Binding]; !ok || b.Host != e.Host || b.Since.After(e.At) {
			broken(e.At, "%s ran on %s before its Host was Bound by %s", e.Step, e.Host, e.Binding)
		}
		if m, at := committed(h, e.Binding); m == nil || at.After(e.At) {
			broken(e.At, "%s ran on %s before a Machine had committed to binding %s", e.Step, e.Host, e.Binding)
		}
		if !e.Journalled {
			broken(e.At, "%s ran on %s before the journal had binding %s", e.Step, e.Host, e.Binding)
		}
	}
}

func cleanBeforeReuse(h *history.History, broken report) {
	tenants := map[string]history.BindingID{}
	hooked := map[history.BindingID]bool{}
	for _, e := range h.Ledger {
		switch old := tenants[e.Host]; {
		case e.Step == history.DeprovisionHook:
			hooked[old] = true
		case provisions(e) && e.Binding != old:
			if old != "" && !hooked[old] {
				broken(e.At, "%s took binding %s with no deprovision hook after binding %s", e.Host, e.Binding, old)
			}
			if e.Running || e.Files {
				broken(e.At, "%s took binding %s with a workload (%t) or files (%t) left on it", e.Host, e.Binding, e.Running, e.Files)
			}
			tenants[e.Host] = e.Binding
		}
	}

	all := bindings(h)
	for _, o := range h.Objects {
		old, ok := all[o.Last().Binding]
		if !ok || o.Kind == history.Host {
			continue
		}
		for _, b := range all {
			if b.Host == old.Host && b.Until.After(old.Until) && (o.Gone.IsZero() || o.Gone.After(b.Until)) {
				broken(b.Until, "%s was Bound by %s while %s %s of binding %s was there", b.Host, b.Binding, o.Kind, o.Name, old.Binding)
			}
		}
	}
}
