package bmc

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
)

const disabled = "Disabled"

// mediumTarget is UsbCd for Supermicro, whose Cd is a drive on SATA in all but one model.
func (s system) mediumTarget() string {
	if slices.Contains(s.Boot.Targets, "UsbCd") && !strings.Contains(s.Model, "ARS-111GL-NHR") {
		return "UsbCd"
	}
	return "Cd"
}

func (r *redfish) Override(ctx context.Context) (Override, error) {
	_, _, now, err := r.readOverride(ctx)
	return now, err
}

// readOverride also returns the system, and the resource that takes a change.
func (r *redfish) readOverride(ctx context.Context) (s system, owner string, now Override, err error) {
	if s, err = r.readSystem(ctx); err != nil {
		return s, "", now, err
	}
	if owner, err = r.overrideOwner(ctx, s); err != nil {
		return s, "", now, err
	}
	b := s.bootable
	if owner != r.system {
		var pending bootable
		// A BMC may move a setting on at once.
		if pending, err = get[bootable](ctx, r, owner); pending.inForce().active() {
			b = pending
		}
	}
	return s, owner, b.inForce(), err
}

func (b bootable) inForce() Override { return Override{b.Boot.Target, b.Boot.Enabled} }

func (o Override) active() bool {
	return o.Enabled != "" && o.Enabled != disabled && o.Target != "None"
}

func (r *redfish) BootMedium(ctx context.Context) error {
	s, owner, _, err := r.readOverride(ctx)
	if err != nil {
		return err
	}
	if imported, err := r.importFirstBoot(ctx, s, "VCD-DVD"); imported || err != nil {
		return err
	}
	want := override{Target: s.mediumTarget(), Enabled: "Once"}
	if len(s.Boot.Targets) > 0 && !slices.Contains(s.Boot.Targets, want.Target) {
		return fmt.Errorf("%w: it can boot from %s, but not from a CD", ErrUnsupported, printable(strings.Join(s.Boot.Targets, ", ")))
	}
	if err := whileBusy(ctx, func() error { return r.patchBoot(ctx, owner, want) }); err != nil {
		return err
	}
	return r.confirmBoot(ctx, want, owner)
}

func (r *redfish) RestoreOverride(ctx context.Context, earlier Override) error {
	s, owner, now, err := r.readOverride(ctx)
	if err != nil {
		return err
	}
	if imported, err := r.importFirstBoot(ctx, s, "Normal"); imported || err != nil {
		return err
	}
	restored := func() bool { return now == earlier || !now.active() && !earlier.active() }
	if restored() || now.active() && now.Target != s.mediumTarget() {
		return nil
	}
	want := override{Target: earlier.Target, Enabled: earlier.Enabled}
	if !earlier.active() {
		want.Enabled = disabled
	}
	if want.Target == "" {
		want.Target = "None"
	}
	if err := whileBusy(ctx, func() error { return r.patchBoot(ctx, owner, want) }); err != nil {
		return err
	}
	for pace := (pacer{}); pace.wait(ctx, nil); {
		if now, err = r.Override(ctx); err == nil && restored() {
			return nil
		}
	}
	return fmt.Errorf("%w: its boot override is not back at %s", ErrNotConfirmed, printable(want.Target+" "+want.Enabled))
}

const firstBootProfile = `<SystemConfiguration><Component FQDD="%s">` +
	`<Attribute Name="ServerBoot.1#BootOnce">Enabled</Attribute>` +
	`<Attribute Name="ServerBoot.1#FirstBootDevice">%s</Attribute>` +
	`</Component></SystemConfiguration>`

// importFirstBoot is for an iDRAC whose override does not reach the medium: all but 6.x and 7.x.
func (r *redfish) importFirstBoot(ctx context.Context, s system, device string) (applies bool, err error) {
	if !strings.HasPrefix(s.Manufacturer, "Dell") {
		return false, nil
	}
	owner, err := get[mediaOwner](ctx, r, r.system)
	if err != nil || len(owner.Links.ManagedBy) == 0 {
		return false, err
	}
	at := pathOf(owner.Links.ManagedBy[0].ID)
	manager, err := get[struct {
		FirmwareVersion string
		Actions         struct{ Oem map[string]mediaAction }
	}](ctx, r, at)
	actions := slices.Sorted(maps.Keys(manager.Actions.Oem))
	i := slices.IndexFunc(actions, func(name string) bool { return strings.HasSuffix(name, ".ImportSystemConfiguration") })
	if major, _, _ := strings.Cut(manager.FirmwareVersion, "."); err != nil || i < 0 || major == "6" || major == "7" {
		return false, err
	}
	var profile struct {
		ImportBuffer    string
		ShareParameters struct{ Target string }
	}
	profile.ImportBuffer, profile.ShareParameters.Target = fmt.Sprintf(firstBootProfile, path.Base(at), device), "ALL"
	err = whileBusy(ctx, func() error {
		err := postMedia(ctx, r, pathOf(manager.Actions.Oem[actions[i]].Target), profile)
		if refusedWith(err, http.StatusBadRequest) && r.said("RAC0679", "LC068") { // another job is running
			return &busyError{cause: err}
		}
		return err
	})
	if err != nil {
		return true, err
	}
	return true, r.awaitImport(ctx, pathOf(r.transport.last.header.Get("Location")))
}

func (r *redfish) awaitImport(ctx context.Context, task string) error {
	for pace := (pacer{}); task != "" && pace.wait(ctx, nil); {
		t, err := get[struct{ TaskState, TaskStatus string }](ctx, r, task)
		switch {
		case err != nil:
			return fmt.Errorf("%w: %w", ErrNotConfirmed, err)
		case t.TaskState == "Completed" && t.TaskStatus != string(Critical), r.said("SYS069"): // which means "no change"
			return nil
		case slices.Contains([]string{"Completed", "Exception", "Killed", "Cancelled"}, t.TaskState):
			return fmt.Errorf("the BMC's job to set the first boot device failed; look at %s", printable(task))
		}
	}
	return fmt.Errorf("%w: its job to set the first boot device has not ended; look at its job queue", ErrNotConfirmed)
}

// said reports whether the last reply has one of the message IDs.
func (r *redfish) said(ids ...string) bool {
	return slices.ContainsFunc(ids, func(id string) bool { return bytes.Contains(r.transport.last.body, []byte(id)) })
}
