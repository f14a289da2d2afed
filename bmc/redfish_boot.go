package bmc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

type override struct {
	Target  string `json:"BootSourceOverrideTarget,omitempty"`
	Enabled string `json:"BootSourceOverrideEnabled,omitempty"`
	Mode    string `json:"BootSourceOverrideMode,omitempty"`
}

// bootable is a system, or its Settings object.
type bootable struct {
	ETag string `json:"@odata.etag"`
	Boot struct {
		override
		Targets   []string `json:"BootSourceOverrideTarget@Redfish.AllowableValues"`
		Durations []string `json:"BootSourceOverrideEnabled@Redfish.AllowableValues"`
	}
}

var bootTargets = map[BootDevice]string{Disk: "Hdd", PXE: "Pxe", CDROM: "Cd", BIOS: "BiosSetup"}

func (r *redfish) SetBoot(ctx context.Context, b Boot) error {
	want := override{Target: bootTargets[b.Device], Enabled: "Once"}
	if want.Target == "" {
		return fmt.Errorf("%q is no boot device", b.Device)
	}
	if b.Persistent {
		want.Enabled = "Continuous"
	}
	s, err := r.readSystem(ctx)
	if err != nil {
		return err
	}
	lacks := func(offered []string, value string) bool { return len(offered) > 0 && !slices.Contains(offered, value) }
	switch {
	case lacks(s.Boot.Targets, want.Target):
		return fmt.Errorf("%w: it can boot from %s, but not from %s", ErrUnsupported, printable(strings.Join(s.Boot.Targets, ", ")), want.Target)
	case lacks(s.Boot.Durations, want.Enabled):
		return fmt.Errorf("%w: it has no %s boot override; set the device for one boot, before each", ErrUnsupported, want.Enabled)
	}
	path, err := r.overrideOwner(ctx, s)
	if err != nil {
		return err
	}
	if err := whileBusy(ctx, func() error { return r.patchBoot(ctx, path, want) }); err != nil {
		return err
	}
	return r.confirmBoot(ctx, want, path)
}

// overrideOwner prefers the Settings object, but only if that has the override.
func (r *redfish) overrideOwner(ctx context.Context, s system) (string, error) {
	path := pathOf(s.Settings.SettingsObject.ID)
	if path == "" {
		return r.system, nil
	}
	settings, err := get[bootable](ctx, r, path)
	if refusedWith(err, http.StatusNotFound) || settings.Boot.override == (override{}) && err == nil {
		return r.system, nil
	}
	return path, err
}

// patchBoot sends all three keys, as some BMCs demand, and then only what
// changes, as others do.
func (r *redfish) patchBoot(ctx context.Context, path string, want override) error {
	current, err := get[bootable](ctx, r, path)
	if err != nil {
		return err
	}
	etag, now := cmp.Or(r.transport.last.header.Get("ETag"), current.ETag), current.Boot.override
	want.Mode = now.Mode
	if err = r.patch(ctx, path, etag, want); refusedWith(err, http.StatusBadRequest) {
		var changes override
		if want.Target != now.Target {
			changes.Target = want.Target
		}
		if want.Enabled != now.Enabled {
			changes.Enabled = want.Enabled
		}
		if err = nil; changes != (override{}) {
			err = r.patch(ctx, path, etag, changes)
		}
	}
	if refusedWith(err, http.StatusMethodNotAllowed, http.StatusNotImplemented) || now == (override{}) && refusedWith(err, http.StatusBadRequest) {
		return fmt.Errorf("%w: %w", ErrUnsupported, err)
	}
	return err
}

func (r *redfish) patch(ctx context.Context, path, etag string, o override) error {
	return patchResource(ctx, r, path, etag, struct{ Boot override }{o})
}

// patchResource tries the ETag as given, then in its strong form, then none.
func patchResource[T any](ctx context.Context, r *redfish, path, etag string, body T) (err error) {
	strong := strings.Replace(strings.TrimPrefix(etag, "W/"), `-gzip"`, `"`, 1)
	for _, tag := range slices.Compact([]string{etag, strong, ""}) {
		headers := map[string]string{}
		if tag != "" {
			headers["If-Match"] = tag
		}
		err = r.call(ctx, "PATCH "+path, func() (*http.Response, error) {
			return r.api.PatchWithHeaders(path, body, headers)
		})
		if !refusedWith(err, http.StatusPreconditionFailed) {
			break
		}
	}
	return err
}

// confirmBoot accepts either object: a BMC may move a setting on at once.
func (r *redfish) confirmBoot(ctx context.Context, want override, patched string) error {
	var got override
	for pace := (pacer{}); ; {
		for _, path := range slices.Compact([]string{patched, r.system}) {
			b, err := get[bootable](ctx, r, path)
			if err != nil && !ended(ctx) {
				return errors.Join(ErrNotConfirmed, err)
			}
			if got = cmp.Or(b.Boot.override, got); got.Target == want.Target && got.Enabled == want.Enabled {
				return nil
			}
		}
		if !pace.wait(ctx, nil) {
			return fmt.Errorf("%w: its boot override is still %s", ErrNotConfirmed, printable(got.Target+" "+got.Enabled))
		}
	}
}
