package bmc

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
)

// maxLinks bounds what is followed from one list.
const maxLinks = 32

type mediaAction struct {
	Target string `json:"target"`
}

// slot is a VirtualMedia resource.
type slot struct {
	ETag             string `json:"@odata.etag"`
	MediaTypes       []string
	Image, ImageName string
	Inserted         bool
	Actions          struct {
		Insert mediaAction `json:"#VirtualMedia.InsertMedia"`
		Eject  mediaAction `json:"#VirtualMedia.EjectMedia"`
	}

	path string
	// isoConfig says that path is the CfgCD of Supermicro's X11, which stands for a slot.
	isoConfig bool
}

func (s slot) public() Slot {
	return Slot{Path: s.path, Inserted: s.Inserted, Image: shownImage(cmp.Or(s.Image, s.ImageName))}
}

// forConsole is true of the slots that Lenovo keeps for its web console.
func (s slot) forConsole() bool {
	return strings.HasPrefix(path.Base(s.path), "Remote") || strings.HasPrefix(path.Base(s.path), "RDOC")
}

// mediaOwner is a system or a manager.
type mediaOwner struct {
	VirtualMedia link
	Links        struct{ ManagedBy []link }
}

func (r *redfish) Slots(ctx context.Context) ([]Slot, error) {
	slots, err := r.slots(ctx)
	var public []Slot
	for _, s := range slots {
		public = append(public, s.public())
	}
	return public, err
}

// slots are the system's, or else its manager's. Those for a CD come first.
func (r *redfish) slots(ctx context.Context) ([]slot, error) {
	if r.system == "" {
		if _, err := r.readSystem(ctx); err != nil {
			return nil, err
		}
	}
	system, err := get[mediaOwner](ctx, r, r.system)
	if err != nil {
		return nil, err
	}
	managers := system.Links.ManagedBy
	for owner, next := system, 0; ; next++ {
		slots, err := r.slotsAt(ctx, pathOf(owner.VirtualMedia.ID))
		if err != nil || len(slots) > 0 {
			return slots, r.licensed(err)
		}
		if next == min(len(managers), maxLinks) {
			return nil, fmt.Errorf("%w: it has no virtual CD or DVD drive; enable virtual media in the BMC, which may need a licence", ErrUnsupported)
		}
		if owner, err = get[mediaOwner](ctx, r, pathOf(managers[next].ID)); err != nil && !refusedWith(err, http.StatusNotFound) {
			return nil, err
		}
	}
}

func (r *redfish) slotsAt(ctx context.Context, collection string) ([]slot, error) {
	if collection == "" {
		return nil, nil
	}
	list, err := get[struct {
		Members []link
		Oem     struct {
			Supermicro struct{ VirtualMediaConfig link }
		}
	}](ctx, r, collection)
	if err != nil && !refusedWith(err, http.StatusNotFound) {
		return nil, err
	}
	var cds, dvds []slot
	mounted := false
	for _, member := range list.Members[:min(len(list.Members), maxLinks)] {
		s, err := get[slot](ctx, r, pathOf(member.ID))
		if err != nil {
			return nil, err
		}
		s.path, s.ETag, mounted = pathOf(member.ID), cmp.Or(r.transport.last.header.Get("ETag"), s.ETag), mounted || s.Inserted
		if slices.Contains(s.MediaTypes, "CD") {
			cds = append(cds, s)
		} else if slices.Contains(s.MediaTypes, "DVD") {
			dvds = append(dvds, s)
		}
	}
	slots := slices.Concat(cds, dvds)
	config := pathOf(list.Oem.Supermicro.VirtualMediaConfig.ID)
	if config == "" || slices.ContainsFunc(slots, func(s slot) bool { return s.Actions.Insert.Target+s.Actions.Eject.Target != "" }) {
		return slots, nil
	}
	share, err := get[isoShare](ctx, r, config)
	if err != nil {
		return nil, err
	}
	return []slot{{path: config, isoConfig: true, Inserted: mounted, Image: share.Host + share.Path}}, nil
}

type isoShare struct{ Host, Path string }

// licensed tells a missing licence from the refusals that share its status.
func (r *redfish) licensed(err error) error {
	if cause, refused := errors.AsType[refusal](err); refused && bytes.Contains(bytes.ToLower(r.transport.last.body), []byte("licens")) {
		return fmt.Errorf("%w: %w; install one in the BMC: %s", ErrUnsupported, ErrUnlicensed, cause.text)
	}
	return err
}

// awaitSlot reads a slot until it is as wanted.
func (r *redfish) awaitSlot(ctx context.Context, path string, inserted bool) (Slot, error) {
	for pace := (pacer{}); ; {
		s, err := r.slot(ctx, path)
		switch {
		case err == nil && s.Inserted == inserted:
			return s.public(), nil
		case err != nil && !ended(ctx):
			return Slot{}, fmt.Errorf("%w: %w", ErrNotConfirmed, err)
		case !pace.wait(ctx, nil):
			return Slot{}, fmt.Errorf("%w: %s still shows Inserted as %t", ErrNotConfirmed, printable(path), !inserted)
		}
	}
}

func (r *redfish) slot(ctx context.Context, path string) (slot, error) {
	slots, err := r.slots(ctx)
	if i := slices.IndexFunc(slots, func(s slot) bool { return s.path == path }); i >= 0 {
		return slots[i], nil
	}
	return slot{}, cmp.Or(err, fmt.Errorf("the BMC lists no slot %s", printable(path)))
}
