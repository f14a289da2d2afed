package systemd

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/coreos/go-systemd/v22/dbus"
)

// connection is the part of systemd's D-Bus API that is used.
type connection interface {
	GetUnitPropertyContext(ctx context.Context, unit, name string) (*dbus.Property, error)
	DisableUnitFilesContext(ctx context.Context, files []string, runtime bool) ([]dbus.DisableUnitFileChange, error)
	StopUnitContext(ctx context.Context, unit, mode string, result chan<- string) (int, error)
}

// DisableAndStop returns once the unit has stopped and will not start at boot.
// A unit that does not exist is no error.
func (m Manager) DisableAndStop(ctx context.Context, unit string) error {
	return m.onUnit(ctx, "disable and stop", unit, func(conn *dbus.Conn) error { return disableAndStop(ctx, conn, unit) })
}

func disableAndStop(ctx context.Context, conn connection, unit string) error {
	// Disabling comes first, so that a reboot in between starts nothing.
	state, err := conn.GetUnitPropertyContext(ctx, unit, "UnitFileState")
	if err != nil {
		return err
	}
	if enabled := state.Value.Value(); enabled == "enabled" || enabled == "enabled-runtime" {
		if _, err := conn.DisableUnitFilesContext(ctx, []string{unit}, enabled == "enabled-runtime"); err != nil {
			return err
		}
	}
	// A unit that does not exist is inactive, and one between restarts is not.
	if state, err = conn.GetUnitPropertyContext(ctx, unit, "ActiveState"); err != nil {
		return err
	}
	if active := state.Value.Value(); active == "inactive" || active == "failed" {
		return nil
	}
	return finishJob(ctx, conn.StopUnitContext, unit)
}

// Reset brings a unit into a state. One that is to run starts afresh, and so
// reads its files again. A unit that does not exist, or is masked, is no error.
func (m Manager) Reset(ctx context.Context, unit string, want UnitState) error {
	return m.onUnit(ctx, "reset", unit, func(conn *dbus.Conn) error {
		got, exists, err := readState(ctx, conn, unit)
		switch {
		case err != nil, !exists:
			return err
		case want.Enabled && !got.Enabled:
			_, _, err = conn.EnableUnitFilesContext(ctx, []string{unit}, false, false)
		case got.Enabled && !want.Enabled:
			_, err = conn.DisableUnitFilesContext(ctx, []string{unit}, false)
		}
		if err != nil {
			return err
		}
		queue := conn.StopUnitContext
		if want.Active {
			queue = conn.RestartUnitContext
		}
		return finishJob(ctx, queue, unit)
	})
}

// Reload has systemd read the unit files again.
func (m Manager) Reload(ctx context.Context) error {
	if err := m.connected(ctx, func(conn *dbus.Conn) error { return conn.ReloadContext(ctx) }); err != nil {
		return fmt.Errorf("reload systemd: %w; try 'systemctl daemon-reload'", err)
	}
	return nil
}

// TryRestart restarts the unit if it runs.
func (m Manager) TryRestart(ctx context.Context, unit string) error {
	return m.onUnit(ctx, "restart", unit, func(conn *dbus.Conn) error { return finishJob(ctx, conn.TryRestartUnitContext, unit) })
}

// Enable makes a disabled unit start at boot, and does not start it. A unit
// that is masked or does not exist is left as it is.
func (m Manager) Enable(ctx context.Context, unit string) error {
	return m.onUnit(ctx, "enable", unit, func(conn *dbus.Conn) error {
		files, err := conn.ListUnitFilesByPatternsContext(ctx, []string{"disabled"}, []string{unit})
		if err == nil && len(files) > 0 {
			_, _, err = conn.EnableUnitFilesContext(ctx, []string{unit}, false, false)
		}
		return err
	})
}

// Reboot starts an orderly reboot, and returns before it happens.
func (m Manager) Reboot(ctx context.Context) error { return m.goDown(ctx, "reboot.target") }

// PowerOff starts an orderly shutdown, and returns before it happens.
func (m Manager) PowerOff(ctx context.Context) error { return m.goDown(ctx, "poweroff.target") }

func (m Manager) goDown(ctx context.Context, target string) error {
	if !m.running() {
		return errors.New("systemd does not run this host")
	}
	return m.connected(ctx, func(conn *dbus.Conn) error {
		_, err := conn.StartUnitContext(ctx, target, "replace-irreversibly", nil)
		return err
	})
}

// Restart starts a unit afresh, even one that has failed too often.
func (m Manager) Restart(ctx context.Context, unit string) error {
	return m.onUnit(ctx, "restart", unit, func(conn *dbus.Conn) error {
		_ = conn.ResetFailedUnitContext(ctx, unit) // fails for one that is not loaded
		return finishJob(ctx, conn.RestartUnitContext, unit)
	})
}

// Stop leaves a unit enabled.
func (m Manager) Stop(ctx context.Context, unit string) error {
	return m.onUnit(ctx, "stop", unit, func(conn *dbus.Conn) error { return finishJob(ctx, conn.StopUnitContext, unit) })
}

// KillRemains kills what a stopped unit has left running, and forgets that it failed.
func (m Manager) KillRemains(ctx context.Context, unit string) {
	// Both fail for a unit of which nothing is left.
	_ = m.connected(ctx, func(conn *dbus.Conn) error {
		return errors.Join(conn.KillUnitWithTarget(ctx, unit, dbus.All, int32(syscall.SIGKILL)), conn.ResetFailedUnitContext(ctx, unit))
	})
}

// Kill is EndScope for a service of any KillMode and stop timeout.
func (m Manager) Kill(ctx context.Context, unit string) error {
	// This fails for a unit without processes, and the stop reports all else.
	_ = m.connected(ctx, func(conn *dbus.Conn) error {
		return conn.KillUnitWithTarget(ctx, unit, dbus.All, int32(syscall.SIGKILL))
	})
	return m.EndScope(ctx, unit)
}
