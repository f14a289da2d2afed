// Package systemd tells systemd how a service is doing, and controls units.
//
// On a host that systemd does not run, every function does nothing.
package systemd

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/coreos/go-systemd/v22/dbus"
	"github.com/coreos/go-systemd/v22/util"
)

// AgentUnit is hostlease-agent.service as the packages install it.
//
//go:embed hostlease-agent.service
var AgentUnit string

// Manager controls units. The zero value has none, and never reaches systemd.
type Manager struct{ local bool }

// Local is the manager of this machine.
var Local = Manager{local: true}

func (m Manager) running() bool { return m.local && util.IsRunningSystemd() }

// connected does work on a connection of its own, if systemd runs.
func (m Manager) connected(ctx context.Context, work func(*dbus.Conn) error) error {
	if !m.running() {
		return nil
	}
	conn, err := dbus.NewWithContext(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return work(conn)
}

// onUnit is connected, with an error that says where to look.
func (m Manager) onUnit(ctx context.Context, verb, unit string, work func(*dbus.Conn) error) error {
	if err := m.connected(ctx, work); err != nil {
		return fmt.Errorf("%s %s: %w; see 'systemctl status %s'", verb, unit, err, unit)
	}
	return nil
}

// queueJob is a method of the connection, such as StopUnitContext.
type queueJob func(ctx context.Context, unit, mode string, result chan<- string) (int, error)

// finishJob queues a job and waits for its end.
func finishJob(ctx context.Context, queue queueJob, unit string) error {
	job := make(chan string, 1)
	if _, err := queue(ctx, unit, "replace", job); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case result := <-job:
		if result != "done" {
			return fmt.Errorf("its job ended as %q", result)
		}
		return nil
	}
}
