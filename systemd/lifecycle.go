package systemd

import (
	"context"
	"errors"

	"github.com/coreos/go-systemd/v22/dbus"
	"github.com/coreos/go-systemd/v22/util"
)

// Enable makes a disabled unit start at boot, and does not start it. A unit
// that is masked or does not exist is left as it is.
func Enable(ctx context.Context, unit string) error {
	return onUnit(ctx, "enable", unit, func(conn *dbus.Conn) error {
		files, err := conn.ListUnitFilesByPatternsContext(ctx, []string{"disabled"}, []string{unit})
		if err == nil && len(files) > 0 {
			_, _, err = conn.EnableUnitFilesContext(ctx, []string{unit}, false, false)
		}
		return err
	})
}

// Reboot starts an orderly reboot, and returns before it happens.
func Reboot(ctx context.Context) error {
	if !util.IsRunningSystemd() {
		return errors.New("systemd does not run this host")
	}
	return connected(ctx, func(conn *dbus.Conn) error {
		_, err := conn.StartUnitContext(ctx, "reboot.target", "replace-irreversibly", nil)
		return err
	})
}
