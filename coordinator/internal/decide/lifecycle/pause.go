package lifecycle

import (
	"cmp"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// Paused says that Host and Machine are to be left alone.
func (f *Facts) Paused() bool {
	m := f.Tenant()
	return f.Host != nil && binding.Paused(f.Host) || m != nil && m.Paused || f.heldBy() != binding.Unread{}
}

// heldBy returns what keeps Host and Machine paused for want of being read.
//
// A deletion goes on without a time or a number. A missing time counts as long
// ago, so a request has lapsed; but it could hurry a remediation's power cycle.
func (f *Facts) heldBy() binding.Unread {
	u, ending := f.HostUnread(), f.Stage() == v1alpha1.StageReleasing || f.HostDeleting() && f.Remediation == nil
	if m := f.Tenant(); m != nil {
		u, ending = u.Or(m.Unread), ending || m.Deleting || m.OwnerDeleting
	}
	if ending && !u.Mistyped {
		return binding.Unread{}
	}
	return u
}

// Unreadable is the condition that a Host and its Machine share, or nil.
func (f *Facts) Unreadable() *binding.Condition {
	return cmp.Or(f.heldBy(), f.HostUnread()).Condition()
}
