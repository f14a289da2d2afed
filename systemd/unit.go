package systemd

import (
	"context"

	"github.com/coreos/go-systemd/v22/dbus"
)

// manager is the part of systemd's D-Bus API that is used.
type manager interface {
	GetUnitPropertyContext(ctx context.Context, unit, name string) (*dbus.Property, error)
	DisableUnitFilesContext(ctx context.Context, files []string, runtime bool) ([]dbus.DisableUnitFileChange, error)
	StopUnitContext(ctx context.Context, unit, mode string, result chan<- string) (int, error)
}

// DisableAndStop returns once the unit has stopped and will not start at boot.
// A unit that does not exist is no error.
func DisableAndStop(ctx context.Context, unit string) error {
	return onUnit(ctx, "disable and stop", unit, func(conn *dbus.Conn) error { return disableAndStop(ctx, conn, unit) })
}

func disableAndStop(ctx context.Context, m manager, unit string) error {
	// Disabling comes first, so that a reboot in between starts nothing.
	state, err := m.GetUnitPropertyContext(ctx, unit, "UnitFileState")
	if err != nil {
		return err
	}
	if enabled := state.Value.Value(); enabled == "enabled" || enabled == "enabled-runtime" {
		if _, err := m.DisableUnitFilesContext(ctx, []string{unit}, enabled == "enabled-runtime"); err != nil {
			return err
		}
	}
	// A unit that does not exist is inactive, and one between restarts is not.
	if state, err = m.GetUnitPropertyContext(ctx, unit, "ActiveState"); err != nil {
		return err
	}
	if active := state.Value.Value(); active == "inactive" || active == "failed" {
		return nil
	}
	return finishJob(ctx, func(result chan<- string) (int, error) { return m.StopUnitContext(ctx, unit, "replace", result) })
}
