//go:build simulation

package simulation

import (
	"context"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	reconcile "github.com/hostlease/hostlease/coordinator/simulated"
)

type hostsIO struct{ *coordinator }

func (c hostsIO) Get(name string) *v1alpha1.Host { return c.hosts.get(name) }

func (c hostsIO) Watched(name string) *v1alpha1.Host { return c.hosts.watched[slotOf(name)] }

func (c hostsIO) All() []*v1alpha1.Host {
	return slices.DeleteFunc(slices.Clone(c.hosts.objects[:]), func(h *v1alpha1.Host) bool { return h == nil })
}

func (c hostsIO) Find(index reconcile.HostIndex, value string) (found []*v1alpha1.Host) {
	for _, h := range c.hosts.objects {
		if h != nil && value != "" && reconcile.HostIndexes[index](h) == value {
			found = append(found, h)
		}
	}
	return found
}

func (c hostsIO) Read(_ context.Context, name string) (*v1alpha1.Host, error) {
	return c.hosts.read(slotOf(name), "Host", name)
}

func (c hostsIO) Patch(_ context.Context, seen *v1alpha1.Host, change func(*v1alpha1.Host)) (*v1alpha1.Host, error) {
	c.throttle(&c.history.patches, 64)
	return c.hosts.patch(slotOf(seen.Name), seen.Name, seen, func(slot int) {
		c.editHost(slot, func(h *v1alpha1.Host) {
			change(h)
			c.history.hostPatched(seen, h, !c.named[slot], c.current.grants)
		})
	})
}

func (c hostsIO) PatchStatus(_ context.Context, seen *v1alpha1.Host, change func(*v1alpha1.Host)) (*v1alpha1.Host, error) {
	c.draft = *seen
	if change(&c.draft); sameStatus(&seen.Status, &c.draft.Status) {
		return seen, nil
	}
	h := new(c.draft)
	c.throttle(&c.history.statuses, 4*c.shape.hosts+4)
	return c.hosts.patch(slotOf(h.Name), h.Name, seen, func(slot int) {
		c.note(c.name, h.Name+": is", string(h.Status.Phase), "with power", string(h.Status.Power))
		c.history.statusWritten(slot, &h.Status)
		h.ResourceVersion = c.id("")
		c.kube.hosts.put(slot, h)
	})
}

// sameStatus leaves out what no modelled agent changes.
func sameStatus(a, b *v1alpha1.HostStatus) bool {
	return a.Phase == b.Phase && a.Power == b.Power && a.Identity == b.Identity && a.KeptFor == b.KeptFor && a.UnknownBindingID == b.UnknownBindingID &&
		(a.Offer == nil) == (b.Offer == nil) && ptr.Equal(a.LastRequest, b.LastRequest) && slices.Equal(a.Conditions, b.Conditions) && slices.Equal(a.PendingKeys, b.PendingKeys)
}
