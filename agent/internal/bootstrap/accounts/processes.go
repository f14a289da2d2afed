package accounts

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

const killLimit = 10 * time.Second

// killProcessesOf ends a user's logins and daemons. It spares containers,
// where the same number is somebody else.
func killProcessesOf(ctx context.Context, uid int) error {
	if uid == 0 {
		return errors.New("it has become another name for root; remove it by hand")
	}
	ours, err := os.Readlink("/proc/self/ns/pid")
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, killLimit, errors.New("they outlived SIGKILL; look for a hung mount, or reboot the host"))
	defer cancel()
	for {
		all, err := procfs.AllProcs()
		if err != nil {
			return err
		}
		found := false
		for _, p := range all {
			status, err := p.NewStatus()
			if err != nil || status.UIDs[0] != uint64(uid) {
				continue
			}
			stat, err := p.Stat()
			if namespace, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid", p.PID)); err == nil && stat.State != "Z" && namespace == ours {
				found = true
				_ = unix.Kill(p.PID, unix.SIGKILL) // the next round shows whether it worked
			}
		}
		if !found {
			return nil
		}
		// They are not our children, so no event tells of their end.
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(10 * time.Millisecond):
		}
	}
}
