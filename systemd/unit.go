package systemd

import (
	"context"
	"fmt"

	"github.com/coreos/go-systemd/v22/dbus"
	"github.com/coreos/go-systemd/v22/util"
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
	if !util.IsRunningSystemd() {
		return nil
	}
	conn, err := dbus.NewWithContext(ctx)
	if err == nil {
		defer conn.Close()
		err = disableAndStop(ctx, conn, unit)
	}
	if err != nil {
		return fmt.Errorf("disable and stop %s: %w; see 'systemctl status %s'", unit, err, unit)
	}
	return nil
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
	job := make(chan string, 1)
	if _, err := m.StopUnitContext(ctx, unit, "replace", job); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case result := <-job:
		if result != "done" {
			return fmt.Errorf("the job to stop it ended as %q", result)
		}
		return nil
	}
}
