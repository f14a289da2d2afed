package ownbmc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hostlease/hostlease/bmc"
	"github.com/hostlease/hostlease/lease"
)

const (
	// biosTimeout allows for a registry of a megabyte.
	biosTimeout = 2 * time.Minute
	// Settings that hold are read again after biosInterval. Others are read ever
	// more rarely, since a BMC may show new values only a while after the boot.
	biosInterval, firstBIOSPause, lastBIOSPause = time.Hour, 2 * time.Second, 10 * time.Minute

	maxDifferences = 16
)

// biosWatch compares one set of settings with the BIOS.
type biosWatch struct {
	wanted lease.BIOSSettings
	news   chan lease.BIOS
	due    <-chan time.Time
	pause  time.Duration
	// unreachable says that the last read did not reach the BMC.
	unreachable bool
}

// WatchBIOS replaces the last watch. Its channel gives only what was read after
// this call, in the states applied, differs, invalid, unsupported and failing.
func (m *Monitor) WatchBIOS(wanted lease.BIOSSettings) <-chan lease.BIOS {
	w := biosWatch{wanted: wanted}
	if len(wanted) > 0 {
		w.news, w.due = make(chan lease.BIOS, 1), time.After(0)
	}
	replace(m.watches, w)
	return w.news
}

// Staged is how StageBIOS ended.
type Staged struct {
	NeedsReboot bool
	Err         error
}

// StageBIOS proves again whose BMC it is. Wait for the result before the next call, or a Command.
func (m *Monitor) StageBIOS(wanted lease.BIOSSettings) <-chan Staged {
	result := make(chan Staged, 1)
	m.orders <- func(ctx context.Context) {
		var differences []bmc.Difference
		err := m.useFirmware(ctx, biosTimeout, func(ctx context.Context, f bmc.Firmware) (err error) {
			differences, err = f.StageBIOS(ctx, wanted)
			return err
		})
		result <- Staged{slices.ContainsFunc(differences, func(d bmc.Difference) bool { return d.Current != d.Wanted }), err}
	}
	return result
}

// useFirmware runs work only on this host's own BMC.
func (m *Monitor) useFirmware(ctx context.Context, limit time.Duration, work func(context.Context, bmc.Firmware) error) error {
	if target, _ := m.settings.Resolve(); !target.Address.IsRedfish() { // the visit tells of any other fault
		return fmt.Errorf("%w, with %s in agent.yaml, and restart the agent", bmc.ErrNeedsRedfish, ConfigKeys.Address)
	}
	if err := m.visit(ctx, ""); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	firmware, err := bmc.FirmwareOf(m.conn)
	if err == nil {
		err = work(ctx, firmware)
	}
	if errors.Is(err, bmc.ErrBadSetting) {
		return err
	}
	return Explain(m.target.Address, ConfigKeys, err)
}

func (m *Monitor) compareBIOS(ctx context.Context) {
	w := &m.watch
	if m.last.Power == lease.PowerOffOrdered { // a visit would take that word back
		w.due = time.After(GoingDownTime)
		return
	}
	var differences []bmc.Difference
	err := m.useFirmware(ctx, biosTimeout, func(ctx context.Context, f bmc.Firmware) (err error) {
		differences, err = f.CompareBIOS(ctx, w.wanted)
		return err
	})
	if ctx.Err() != nil {
		w.due = time.After(0) // an order came first
		return
	}
	found, unreachable := describeBIOS(differences, err), errors.Is(err, bmc.ErrUnreachable)
	if !unreachable || !w.unreachable { // a port number in the error must not cost a write at each try
		replace(w.news, found)
	}
	w.unreachable = unreachable
	if w.pause = min(max(2*w.pause, firstBIOSPause), lastBIOSPause); found.State == lease.BIOSApplied {
		w.due, w.pause = time.After(biosInterval), 0
	} else {
		w.due = time.After(w.pause)
	}
}

func describeBIOS(differences []bmc.Difference, err error) lease.BIOS {
	switch {
	case errors.Is(err, bmc.ErrBadSetting):
		return lease.BIOS{State: lease.BIOSInvalid, Message: err.Error()}
	case errors.Is(err, bmc.ErrUnsupported):
		return lease.BIOS{State: lease.BIOSUnsupported, Message: err.Error()}
	case err != nil:
		return lease.BIOS{State: lease.BIOSFailing, Message: err.Error()}
	case len(differences) == 0:
		return lease.BIOS{State: lease.BIOSApplied}
	}
	var parts []string
	for _, d := range differences[:min(len(differences), maxDifferences)] {
		if d.Current != d.Wanted {
			parts = append(parts, fmt.Sprintf("%s is %.80s, not %.80s", d.Name, string(d.Current), string(d.Wanted)))
		} else {
			parts = append(parts, fmt.Sprintf("%s is %.80s, but %.80s is pending", d.Name, string(d.Current), string(d.Next)))
		}
	}
	if more := len(differences) - maxDifferences; more > 0 {
		parts = append(parts, fmt.Sprintf("%d more differ", more))
	}
	return lease.BIOS{State: lease.BIOSDiffers, Message: strings.Join(parts, "; ")}
}
