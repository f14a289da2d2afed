package bmc

import (
	"context"
	"encoding/json"
	"path"
	"slices"
	"strings"
)

// maxInventory is twice what a server with eight GPUs lists.
const maxInventory = 256

// getOptional is get for a link that may be empty, or lead nowhere.
func getOptional[T any](ctx context.Context, r *redfish, l link) (resource T, err error) {
	if at := pathOf(l.ID); at != "" {
		resource, err = get[T](ctx, r, at)
	}
	if absent(err) {
		err = nil
	}
	return resource, err
}

// firmwareLinks are a part of a system.
type firmwareLinks struct {
	BiosVersion      string
	Bios, SecureBoot link
	Links            struct{ ManagedBy []link }
}

func (r *redfish) readFirmwareLinks(ctx context.Context) (s firmwareLinks, err error) {
	if _, err = r.readSystem(ctx); err == nil {
		_ = json.Unmarshal(r.transport.last.body, &s) // a field of the wrong type is left empty
	}
	return s, err
}

// Versions returns what it has read so far with an error.
func (r *redfish) Versions(ctx context.Context) (v Versions, _ error) {
	s, err := r.readFirmwareLinks(ctx)
	if err != nil {
		return v, err
	}
	v.add("BIOS", s.BiosVersion)
	if len(s.Links.ManagedBy) > 0 {
		manager, err := getOptional[struct{ FirmwareVersion string }](ctx, r, s.Links.ManagedBy[0])
		if err != nil {
			return v, err
		}
		v.add("BMC", manager.FirmwareVersion)
	}
	secure, err := getOptional[struct{ SecureBootCurrentBoot string }](ctx, r, s.SecureBoot)
	if err != nil {
		return v, err
	}
	if state := secure.SecureBootCurrentBoot; state == "Enabled" || state == "Disabled" {
		v.SecureBoot = state
	}
	err = r.addInventory(ctx, &v)
	return v, err
}

func (r *redfish) addInventory(ctx context.Context, v *Versions) error {
	inventory, err := getOptional[struct{ Members []link }](ctx, r, link{serviceRoot + "/UpdateService/FirmwareInventory"})
	for _, member := range inventory.Members[:min(len(inventory.Members), maxInventory)] {
		id := path.Base(member.ID)
		if strings.HasPrefix(id, "Previous-") || strings.HasPrefix(id, "Available-") { // Dell's, which do not run
			continue
		}
		item, err := getOptional[struct{ Name, Version string }](ctx, r, member)
		if err != nil {
			return err
		}
		if item.Name == "" || item.Name == "Software Inventory" {
			item.Name = id
		}
		v.add(item.Name, item.Version)
	}
	return err
}

// add lists like parts once, and the BIOS and the BMC by their first version alone.
func (v *Versions) add(name, version string) {
	c := Component{printable(name), printable(version)}
	listed := slices.ContainsFunc(v.Components, func(other Component) bool {
		return other == c || other.Name == c.Name && (c.Name == "BIOS" || c.Name == "BMC")
	})
	if c.Version != "" && !listed {
		v.Components = append(v.Components, c)
	}
}
