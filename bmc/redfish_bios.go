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

const (
	applyTimeKey = "@Redfish.SettingsApplyTime"
	onReset      = "OnReset"
)

// biosResource is a Bios, or its Settings object.
type biosResource struct {
	ETag              string `json:"@odata.etag"`
	AttributeRegistry string
	Attributes        Attributes
	Settings          struct {
		SettingsObject      link
		SupportedApplyTimes []string
	} `json:"@Redfish.Settings"`
}

type biosState struct {
	biosResource
	// target takes the changes, with etag. It is path itself if there is no Settings object.
	path, target, etag string
	pending            Attributes
}

// absent says that the BMC does not serve a resource, and not that it failed to.
func absent(err error) bool {
	return refusedWith(err, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented)
}

func (r *redfish) readBIOS(ctx context.Context) (b biosState, err error) {
	s, err := r.readFirmwareLinks(ctx)
	if err != nil {
		return b, err
	}
	if b.path = pathOf(s.Bios.ID); b.path != "" {
		b.biosResource, err = get[biosResource](ctx, r, b.path)
	}
	if err != nil && !absent(err) {
		return b, err
	}
	if len(b.Attributes) == 0 {
		return b, fmt.Errorf("%w: it shows no BIOS settings; some need a licence, or one boot of the server", ErrUnsupported)
	}
	staged := b.biosResource
	if b.target = cmp.Or(pathOf(b.Settings.SettingsObject.ID), b.path); b.target != b.path {
		if staged, err = get[biosResource](ctx, r, b.target); err != nil && !absent(err) {
			return b, err
		}
	}
	b.etag, b.pending = cmp.Or(r.transport.last.header.Get("ETag"), staged.ETag), Attributes{}
	for name, value := range staged.Attributes { // some list every attribute
		if value != b.Attributes[name] && value != "null" {
			b.pending[name] = value
		}
	}
	return b, nil
}

func (r *redfish) BIOS(ctx context.Context) (BIOSSettings, error) {
	b, err := r.readBIOS(ctx)
	return BIOSSettings{Attributes: withoutPasswords(b.Attributes), Pending: withoutPasswords(b.pending)}, err
}

func (r *redfish) CompareBIOS(ctx context.Context, wanted map[string]string) ([]Difference, error) {
	_, differences, err := r.compareBIOS(ctx, wanted)
	return differences, err
}

// compareBIOS fetches the registry, which may be a megabyte, only if something is amiss.
func (r *redfish) compareBIOS(ctx context.Context, wanted map[string]string) (biosState, []Difference, error) {
	b, err := r.readBIOS(ctx)
	if err != nil {
		return b, nil, err
	}
	if differences, err := (registry{}).compare(b.Attributes, b.pending, wanted); err == nil && len(differences) == 0 {
		return b, nil, nil
	}
	rules, err := r.readRegistry(ctx, b)
	if err != nil {
		return b, nil, fmt.Errorf("read the BIOS's registry, to check the settings: %w", err)
	}
	differences, err := rules.compare(b.Attributes, b.pending, wanted)
	return b, differences, err
}

func (r *redfish) StageBIOS(ctx context.Context, wanted map[string]string) (differences []Difference, err error) {
	changes := Attributes{}
	var b biosState
	err = whileBusy(ctx, func() error {
		if b, differences, err = r.compareBIOS(ctx, wanted); err != nil {
			return err
		}
		clear(changes)
		for _, d := range differences {
			changes[d.Name] = d.Wanted // even if it is pending: without a job, a Dell never applies it
		}
		if len(changes) == 0 {
			return nil
		}
		err := r.patchBIOS(ctx, b, changes)
		if refusedWith(err, http.StatusBadRequest, http.StatusConflict) && !slices.ContainsFunc(differences, Difference.unstaged) {
			return nil // it has its job, and takes no second one
		}
		return err
	})
	if err != nil || len(changes) == 0 || b.target == b.path {
		return differences, err
	}
	return differences, r.confirmBIOS(ctx, changes)
}

func (d Difference) unstaged() bool { return d.Next != d.Wanted }

func (r *redfish) patchBIOS(ctx context.Context, b biosState, changes Attributes) error {
	type applyTime struct{ ApplyTime string }
	body := struct {
		Attributes Attributes
		When       applyTime `json:"@Redfish.SettingsApplyTime,omitzero"`
	}{Attributes: changes}
	if slices.Contains(b.Settings.SupportedApplyTimes, onReset) {
		body.When.ApplyTime = onReset
	}
	err := patchResource(ctx, r, b.target, b.etag, body)
	if body.When.ApplyTime != "" && refusedWith(err, http.StatusBadRequest) && strings.Contains(string(r.transport.last.body), applyTimeKey) {
		body.When.ApplyTime = ""
		err = patchResource(ctx, r, b.target, b.etag, body)
	}
	switch {
	case absent(err):
		return fmt.Errorf("%w: %w", ErrUnsupported, err)
	case refusedWith(err, http.StatusBadRequest, http.StatusConflict):
		return fmt.Errorf("%w; check the values, and that no earlier BIOS job waits in the BMC", err)
	}
	return err
}

// confirmBIOS finds the values that a BMC has accepted and dropped.
func (r *redfish) confirmBIOS(ctx context.Context, changes Attributes) error {
	var pace pacer
	for try := 1; ; try++ {
		b, err := r.readBIOS(ctx)
		if err != nil {
			return errors.Join(ErrNotConfirmed, err)
		}
		var dropped []string
		for name, value := range changes {
			if cmp.Or(b.pending[name], b.Attributes[name]) != value {
				dropped = append(dropped, name)
			}
		}
		if slices.Sort(dropped); len(dropped) == 0 {
			return nil
		}
		if try == readTries || !pace.wait(ctx, nil) {
			return fmt.Errorf("%w: it has not staged %s", ErrNotConfirmed, printable(strings.Join(dropped, ", ")))
		}
	}
}
