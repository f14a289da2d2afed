package cleanup

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/hostlease/hostlease/agent/internal/rootfs"
)

// settingsRoom bounds the copies of services' settings.
const settingsRoom = 2 << 20

// configures goes by where distributions put a service's settings. Those of essentialUnits are never taken back.
func configures(path, unit string) bool {
	name, isService := strings.CutSuffix(unit, ".service")
	if !isService || !strings.Contains(path, name) || matchesAny(unit, essentialUnits) {
		return false
	}
	places := []string{"/etc/" + name, "/etc/" + name + ".conf", "/etc/" + name + ".d", "/etc/default/" + name, "/etc/sysconfig/" + name}
	for _, folder := range unitFolders {
		places = append(places, folder+"/"+unit, folder+"/"+unit+".d")
	}
	return rootfs.WithinAny(path, places)
}

func configuresAny(path string, units []string) bool {
	return slices.ContainsFunc(units, func(unit string) bool { return configures(path, unit) })
}

func (h Host) copySettings(f Snapshot) (copies []operatorFile) {
	paths, room := slices.Sorted(maps.Keys(f.Files)), int64(settingsRoom)
	units := union(f.Active, h.enabledIn(paths))
	for _, path := range paths {
		if !configuresAny(path, units) {
			continue
		}
		if file, err := h.readOperatorFile(path, min(room, maxConfigSize)); err == nil && file.Mode.IsRegular() && file.Restorable {
			copies, room = append(copies, file), room-int64(len(file.Data))
		}
	}
	return copies
}

// reconfigured finds the operator's running services that have read files of the
// bootstrap's. Putting those back does not take them out of a service's memory.
// spared has those whose restart would end something else, and what that is.
func (h Host) reconfigured(ctx context.Context) (units []string, spared map[string]string, _ error) {
	if h.made.Since.IsZero() {
		return nil, nil, nil
	}
	active, err := h.sys.Systemd().Active(ctx, unitKinds...)
	written := slices.DeleteFunc(h.made.written(), h.kept)
	affected := slices.DeleteFunc(slices.Clone(active), func(unit string) bool {
		return !slices.ContainsFunc(written, func(path string) bool { return configures(path, unit) })
	})
	if len(affected) == 0 {
		return nil, nil, err
	}
	s, err := h.services(ctx)
	if err != nil {
		return nil, nil, err
	}
	operators := slices.DeleteFunc(active, func(unit string) bool { return slices.Contains(s.tenants, unit) || h.isNodeUnit(unit) })
	spared = map[string]string{}
	for _, unit := range affected {
		if !slices.Contains(operators, unit) || s.needed[unit] != "" || h.keepsUnit(unit) {
			continue
		}
		r, err := h.sys.Systemd().RelationsOf(ctx, unit)
		if err != nil {
			return nil, nil, err
		}
		switch i := slices.IndexFunc(r.RequiredBy, func(user string) bool { return slices.Contains(operators, user) }); {
		case !r.Changed.After(h.made.Since):
		case i >= 0:
			spared[unit] = r.RequiredBy[i]
		case unit == "docker.service":
			spared[unit] = "its containers"
		default:
			units = append(units, unit)
		}
	}
	return units, spared, nil
}

// PendingRestarts says what RestartReconfigured would do.
func (h Host) PendingRestarts(ctx context.Context) (lines []string, _ error) {
	units, _, err := h.reconfigured(ctx)
	for _, unit := range units {
		lines = append(lines, "restart "+unit)
	}
	return lines, err
}

// RestartReconfigured is for once the bootstrap's files are gone. It fails only
// if an old process may live on: a service may have had no working settings before.
func (h Host) RestartReconfigured(ctx context.Context) error {
	units, _, first := h.reconfigured(ctx)
	for _, unit := range units {
		ctx, cancel := context.WithTimeout(ctx, unitLimit)
		if err := h.sys.Systemd().TryRestart(ctx, unit); err != nil && ctx.Err() != nil {
			first = cmp.Or(first, fmt.Errorf("drop the tenant's settings: %w", err))
		} else if err != nil {
			slog.Warn("A service does not start with its old settings", "error", err)
		}
		cancel()
	}
	return first
}

func (h Host) leftReconfigured(ctx context.Context) (found []Leftover) {
	_, spared, _ := h.reconfigured(ctx) // restarting them reports that
	for _, unit := range slices.Sorted(maps.Keys(spared)) {
		found = append(found, Leftover{Text: unit + ", which runs with the tenant's settings; its restart would stop " + spared[unit]})
	}
	for _, unit := range h.made.Restarted {
		if state, err := h.sys.Systemd().StateOf(ctx, unit); err == nil && !state.Active && !h.isNodeUnit(unit) {
			found = append(found, Leftover{Text: unit + ", which ran before the tenant and does not run now"})
		}
	}
	return found
}
