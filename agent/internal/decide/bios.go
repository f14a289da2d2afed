package decide

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/lease"
)

// BIOSFacts are what this agent has found out about the journal's settings.
type BIOSFacts struct {
	// Found is zero until they have been compared, since the last reboot or tenant.
	Found   lease.BIOS
	Staging bool
	// Staged lapses soon, since the BMC may drop what is pending.
	Staged bool
	// Failure is why they were not staged. It stands until the next try is due.
	Failure string
}

// onBIOS only records the settings. Others than before may have a reboot of their own.
func onBIOS(s journal.State, o lease.BIOSOrder) journal.State {
	if !maps.Equal(s.BIOS.Wanted, o.Settings) {
		s.BIOS = journal.BIOS{Wanted: o.Settings}
	}
	s.BIOS.Serial = o.Serial
	return s
}

// MayApplyBIOS says whether an order's step is to be taken now, which takes settings that the journal already has.
// The refusal is empty if the report already says why not.
func MayApplyBIOS(f Facts, o lease.BIOSOrder, now time.Time) (ok bool, refusal string) {
	due := o.Step == lease.BIOSStage || o.Step == lease.BIOSReboot && f.BIOS.Staged
	if !due || !maps.Equal(f.Journal.BIOS.Wanted, o.Settings) || !unused(f) || biosReport(f).State != lease.BIOSDiffers {
		return false, ""
	}
	if now.After(o.Expires) {
		return false, "the order to apply them had lapsed by this host's clock; set the clock right"
	}
	return true, ""
}

func unused(f Facts) bool {
	return f.Damage == nil && f.Journal.Job.Phase == journal.Free && len(f.Evidence) == 0 && f.Journal.Power.Request == "" && !f.GoingDown
}

func biosRequest(s journal.State) lease.RequestID {
	return lease.RequestID("bios-" + s.BIOS.Wanted.Digest())
}

// RebootsForBIOS says that the open power order is the settings' own, which systemd carries out.
func RebootsForBIOS(s journal.State) bool { return s.Power.Request == biosRequest(s) }

// OnBIOSReboot spends the settings' one reboot, as a power order, which no later agent repeats.
func OnBIOSReboot(f Facts, fresh Fresh) journal.State {
	s := f.Journal
	if !unused(f) || s.BIOS.Settled {
		return s
	}
	s.BIOS.Settled, s.Power = true, journal.Power{Request: biosRequest(s), Verb: lease.PowerCycle, BootID: fresh.BootID}
	return answer(s, lease.RequestResult{ID: s.Power.Request, Outcome: lease.Running})
}

// OnBIOSFound settles values that hold on a free host: a later drift is nobody's order to reboot.
func OnBIOSFound(f Facts) journal.State {
	s := f.Journal
	if f.BIOS.Found.State == lease.BIOSApplied && s.Job.Phase == journal.Free {
		s.BIOS.Settled = true
	}
	return s
}

func biosReport(f Facts) lease.BIOS {
	s, b := f.Journal, f.BIOS.Found
	if len(s.BIOS.Wanted) == 0 {
		return lease.BIOS{Serial: s.BIOS.Serial}
	}
	var reboot lease.RequestResult
	if i := slices.IndexFunc(s.Requests, hasID(biosRequest(s))); i >= 0 && s.BIOS.Settled {
		reboot = s.Requests[i]
	}
	rebooting := f.GoingDown && reboot.ID != "" && reboot == s.Requests[len(s.Requests)-1]
	switch {
	case f.BIOS.Staging, reboot.Outcome == lease.Running, rebooting && b.State != lease.BIOSApplied:
		b = lease.BIOS{State: lease.BIOSApplying}
	case b.State == "":
		b.State = lease.BIOSChecking
	case b.State != lease.BIOSDiffers:
	case s.BIOS.Settled:
		if b.State = lease.BIOSNotApplied; reboot.Outcome == lease.Failed || reboot.Outcome == lease.Unconfirmed {
			b.Message = fmt.Sprintf("%s; the reboot may not have happened: %s", b.Message, reboot.Message)
		}
	case f.BIOS.Failure != "":
		b = lease.BIOS{State: lease.BIOSFailing, Message: f.BIOS.Failure}
	default:
		b.Staged = f.BIOS.Staged
	}
	b.Serial, b.Digest, b.Message = s.BIOS.Serial, s.BIOS.Wanted.Digest(), message(b.Message)
	return b
}

// biosHold is why a free host makes no claim, or "". With a difference it does, for
// only a host that is otherwise available is ordered to apply that.
func biosHold(b lease.BIOS) string {
	switch b.State {
	case "", lease.BIOSApplied, lease.BIOSDiffers:
		return ""
	case lease.BIOSChecking:
		return "reading the BIOS settings"
	case lease.BIOSApplying:
		return "applying the BIOS settings, with one reboot"
	}
	return "the BIOS does not have the settings of the Host's spec.bios: " + b.Message
}
