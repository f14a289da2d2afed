package systemd

import (
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
)

// NotifyReady ends the start of a Type=notify service.
func NotifyReady() { notify(daemon.SdNotifyReady) }

// NotifyStopping says that the service is shutting down.
func NotifyStopping() { notify(daemon.SdNotifyStopping) }

// NotifyStatus sets the line that 'systemctl status' shows.
func NotifyStatus(line string) { notify("STATUS=" + strings.ReplaceAll(line, "\n", " ")) }

// WatchdogTicks fires whenever FeedWatchdog is due, and never if the unit has
// no WatchdogSec. Receive from it in the loop whose health it should prove.
func WatchdogTicks() <-chan time.Time {
	limit, _ := daemon.SdWatchdogEnabled(false) // zero on an error
	return time.Tick(limit / 2)
}

// FeedWatchdog tells systemd that the service still works.
func FeedWatchdog() { notify(daemon.SdNotifyWatchdog) }

// notify drops errors: systemd acts on a missing message by itself.
func notify(state string) { _, _ = daemon.SdNotify(false, state) }
