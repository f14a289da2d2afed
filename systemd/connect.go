package systemd

import (
	"context"
	"fmt"

	"github.com/coreos/go-systemd/v22/dbus"
	"github.com/coreos/go-systemd/v22/util"
)

// connected does work on a connection of its own, if systemd runs.
func connected(ctx context.Context, work func(*dbus.Conn) error) error {
	if !util.IsRunningSystemd() {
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
func onUnit(ctx context.Context, verb, unit string, work func(*dbus.Conn) error) error {
	if err := connected(ctx, work); err != nil {
		return fmt.Errorf("%s %s: %w; see 'systemctl status %s'", verb, unit, err, unit)
	}
	return nil
}

// finishJob queues a job and waits for its end.
func finishJob(ctx context.Context, queue func(result chan<- string) (int, error)) error {
	job := make(chan string, 1)
	if _, err := queue(job); err != nil {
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
