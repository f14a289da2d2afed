package systemd

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"
	godbus "github.com/godbus/dbus/v5"
)

// stopGrace is the time from SIGTERM to SIGKILL when a scope is stopped.
const stopGrace = 2 * time.Second

// EnterScope moves this process into a new transient unit, whose name must end
// in ".scope". What it starts from then on outlives the service that it came
// from. The unit goes with its last process.
func (m Manager) EnterScope(ctx context.Context, unit, description string) error {
	properties := []dbus.Property{
		dbus.PropDescription(description),
		dbus.PropPids(uint32(os.Getpid())),
		{Name: "CollectMode", Value: godbus.MakeVariant("inactive-or-failed")},
		{Name: "TimeoutStopUSec", Value: godbus.MakeVariant(uint64(stopGrace.Microseconds()))},
	}
	return m.onUnit(ctx, "start", unit, func(conn *dbus.Conn) error {
		return finishJob(ctx, func(ctx context.Context, unit, _ string, result chan<- string) (int, error) {
			return conn.StartTransientUnitContext(ctx, unit, "fail", properties, result)
		}, unit)
	})
}

// EndScope returns once every process of the unit is gone, if there is one.
func (m Manager) EndScope(ctx context.Context, unit string) error {
	return m.onUnit(ctx, "stop", unit, func(conn *dbus.Conn) error {
		err := finishJob(ctx, conn.StopUnitContext, unit)
		if refusal, ok := errors.AsType[godbus.Error](err); ok && refusal.Name == "org.freedesktop.systemd1.NoSuchUnit" {
			return nil
		}
		return err
	})
}
