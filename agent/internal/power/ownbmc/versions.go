package ownbmc

import (
	"context"
	"errors"
	"time"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/bmc"
)

// A BMC takes a request for each piece of firmware, and there may be a hundred.
const versionsTimeout, versionsInterval, versionsRetry = 3 * time.Minute, 24 * time.Hour, time.Hour

// Versions are what the BMC has told of the firmware.
type Versions struct {
	bmc.Versions
	// Partial says that it has more to tell.
	Partial bool
}

// UnreadVersions stands in until [Monitor.Versions] gives the first.
func UnreadVersions(settings config.BMC) Versions {
	address, err := bmc.ParseAddress(settings.Address)
	return Versions{Partial: err == nil && address.IsRedfish()}
}

// Versions gives the firmware's versions once a Redfish BMC is ready, and then daily.
func (m *Monitor) Versions() <-chan Versions { return m.versions }

func (m *Monitor) readVersions(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, versionsTimeout)
	defer cancel()
	firmware, err := bmc.FirmwareOf(m.conn)
	if err != nil {
		return
	}
	v, err := firmware.Versions(ctx)
	if errors.Is(ctx.Err(), context.Canceled) {
		return // the next poll starts again
	}
	if err == nil || m.versionsDue.IsZero() { // a part is better than none, but not than an earlier whole
		replace(m.versions, Versions{Versions: v, Partial: err != nil})
	}
	if m.versionsDue = time.Now().Add(versionsInterval); err != nil {
		m.log.Info("The firmware's versions may be incomplete", "error", err)
		m.versionsDue = time.Now().Add(versionsRetry)
	}
}
