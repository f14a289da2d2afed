package lifecycle

import (
	"cmp"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

// KeptFor is the pool that alone may have the host, or will once it is released.
func (f *Facts) KeptFor() binding.Pool {
	if b := f.Binding(); b != nil {
		return f.keepFor(*b)
	}
	return f.HoldsDataOf()
}

// keepFor follows the Machine's hostReuse until the release is ordered.
func (f *Facts) keepFor(b v1alpha1.Binding) binding.Pool {
	recorded := binding.PoolOf(lease.Pool(b.KeepFor), f.Key.Namespace)
	switch m := f.Tenant(); {
	case m == nil || b.Stage == v1alpha1.StageReleasing:
	case m.Invalid == "":
		return nextPool(m, recorded)
	case m.Provisioned(): // the slip may be in hostReuse, and a wipe cannot be taken back
		return cmp.Or(recorded, m.Pool)
	}
	return recorded
}

// nextPool gets the Machine's host next, or is none for any. An adopted
// Machine has no pool, so the data stays with the one that had it.
func nextPool(m *binding.Machine, before binding.Pool) binding.Pool {
	switch {
	case m.HostReuse:
		return m.Pool
	case m.Adopted != nil:
		return before
	}
	return binding.Pool{}
}

// dataToKeep is the pool whose data a cleaning can spare, by the word of either side.
func (f *Facts) dataToKeep() lease.Pool {
	return cmp.Or(f.HoldsDataOf(), f.KeptFor()).Stored(f.Key.Namespace)
}
