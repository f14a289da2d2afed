package systemd

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"
)

// Active returns the units that match a pattern and run, or are about to.
func (m Manager) Active(ctx context.Context, patterns ...string) (names []string, _ error) {
	err := m.connected(ctx, func(conn *dbus.Conn) error {
		units, err := conn.ListUnitsByPatternsContext(ctx, nil, patterns)
		for _, unit := range units {
			if unit.JobType == "start" || slices.Contains([]string{"active", "activating", "reloading"}, unit.ActiveState) {
				names = append(names, unit.Name)
			}
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("list units: %w; see 'systemctl status'", err)
	}
	slices.Sort(names)
	return names, nil
}

// Running reports whether one of the services has a process, or is about to.
func (m Manager) Running(ctx context.Context, services ...string) (running bool, _ error) {
	err := m.connected(ctx, func(conn *dbus.Conn) error {
		units, err := conn.ListUnitsByNamesContext(ctx, services)
		running = slices.ContainsFunc(units, func(u dbus.UnitStatus) bool {
			return u.JobId != 0 || u.ActiveState == "activating" || u.SubState == "running"
		})
		return err
	})
	return running, err
}

// Matching returns the units that match a pattern and run or are installed, in the patterns' order.
func (m Manager) Matching(ctx context.Context, patterns ...string) (names []string, _ error) {
	all, err := m.Active(ctx, patterns...)
	if err != nil {
		return nil, err
	}
	err = m.connected(ctx, func(conn *dbus.Conn) error {
		files, err := conn.ListUnitFilesByPatternsContext(ctx, nil, patterns)
		for _, file := range files {
			if file.Type != "masked" {
				all = append(all, filepath.Base(file.Path))
			}
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("list unit files: %w; see 'systemctl status'", err)
	}
	for _, pattern := range patterns {
		for _, name := range all {
			if match, _ := filepath.Match(pattern, name); match && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names, nil
}

// Relations say why a unit runs.
type Relations struct {
	// Started is when it last left the inactive state.
	Started time.Time
	// Changed is when it last started, reloaded or stopped.
	Changed time.Time
	// RequiredBy has the units that stop when it does, and WantedBy the others that start it.
	RequiredBy, WantedBy []string
}

// RelationsOf gives none for a unit that does not exist.
func (m Manager) RelationsOf(ctx context.Context, unit string) (r Relations, _ error) {
	err := m.onUnit(ctx, "look at", unit, func(conn *dbus.Conn) error {
		p, err := conn.GetUnitPropertiesContext(ctx, unit)
		list := func(property string) []string {
			names, _ := p[property].([]string)
			return names
		}
		started, _ := p["InactiveExitTimestamp"].(uint64)
		changed, _ := p["StateChangeTimestamp"].(uint64)
		r = Relations{
			Changed:    time.UnixMicro(int64(changed)),
			Started:    time.UnixMicro(int64(started)),
			RequiredBy: slices.Concat(list("RequiredBy"), list("RequisiteOf"), list("BoundBy"), list("ConsistsOf")),
			WantedBy:   slices.Concat(list("WantedBy"), list("TriggeredBy"), list("UpheldBy")),
		}
		return err
	})
	return r, err
}

// UnitState says whether a unit starts at boot, and whether it runs.
type UnitState struct {
	Enabled bool `json:"enabled"`
	Active  bool `json:"active"`
}

// StateOf gives the zero state for a unit that does not exist.
func (m Manager) StateOf(ctx context.Context, unit string) (state UnitState, err error) {
	err = m.onUnit(ctx, "look at", unit, func(conn *dbus.Conn) error {
		state, _, err = readState(ctx, conn, unit)
		return err
	})
	return state, err
}

func readState(ctx context.Context, conn *dbus.Conn, unit string) (state UnitState, exists bool, err error) {
	p, err := conn.GetUnitPropertiesContext(ctx, unit)
	active := p["ActiveState"]
	return UnitState{Enabled: p["UnitFileState"] == "enabled", Active: active != "inactive" && active != "failed"}, p["LoadState"] == "loaded", err
}
