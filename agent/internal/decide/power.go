package decide

import (
	"fmt"
	"slices"

	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/lease"
)

func onPower(f Facts, o lease.PowerOrder, fresh Fresh) journal.State {
	s := f.Journal
	if answered, ok := answerOld(s, o.OneShot, fresh); ok {
		return answered
	}
	refuse := func(why string) journal.State {
		return answer(s, lease.RequestResult{ID: o.Request, Outcome: lease.Refused, Message: why})
	}
	switch state := f.BMC.State; {
	case f.Damage != nil:
		return refuse("the journal is damaged, so nothing could keep the order from running twice; use the BMC directly")
	case s.Job.Phase.Staging():
		return refuse("the host is about to write an image, and a power cut then would leave it without a system; wait, or delete its Machine")
	case o.Verb() == lease.Shutdown && s.Job.Phase.Working():
		return refuse("the host is being provisioned or cleaned; wait for that to end")
	case o.Verb() == lease.Shutdown: // which needs no BMC
	case state == lease.BMCAbsent, state == lease.BMCForeign, state == lease.BMCUnproven:
		return refuse(f.BMC.Problem)
	}
	s.Power = journal.Power{Request: o.Request, Verb: o.Verb(), BootID: fresh.BootID}
	return answer(s, lease.RequestResult{ID: o.Request, Outcome: lease.Running})
}

// OnPowerResult returns the state once the BMC or systemd has answered. failure is empty
// if it accepted the command.
func OnPowerResult(s journal.State, failure string) journal.State {
	switch {
	case failure != "":
		return endPower(s, lease.Failed, failure)
	case RebootsForBIOS(s):
		return endPower(s, lease.Done, "the system is rebooting")
	case s.Power.Verb == lease.Shutdown:
		return endPower(s, lease.Unconfirmed, "the system is shutting down; a host cannot see its own power-off")
	case s.Power.Verb == lease.PowerOff:
		return endPower(s, lease.Unconfirmed, "the BMC accepted the order; a host cannot see its own power-off")
	}
	return endPower(s, lease.Done, "the BMC accepted the order")
}

// OnPowerDoubt returns the state after a command whose answer was lost.
func OnPowerDoubt(s journal.State, cause string) journal.State {
	return endPower(s, lease.Unconfirmed, cause)
}

// OnStart closes a power order that the last agent left open. It is never sent
// again: a host that cycled at each boot would never come up. Nor does
// an order to write an image outlast the agent that took it. Stored messages are
// bounded like new ones.
func OnStart(s journal.State, bootID journal.BootID) journal.State {
	s = dropSystemErase(s, bootID)
	s.Job.Failure, s.Requests = message(s.Job.Failure), slices.Clone(s.Requests)
	for i, r := range s.Requests {
		s.Requests[i].Message = message(r.Message)
	}
	switch sameBoot := s.Job.BootID == bootID; {
	case s.Job.Phase == journal.Reinstall && sameBoot:
		s.Job.Phase = journal.Staged
	case s.Job.Phase == journal.Staged && !sameBoot:
		s.Job.Phase, s.Job.BootID = journal.Download, ""
	}
	if s.Power.BootID == bootID {
		return endPower(s, lease.Unconfirmed, "the agent was restarted before its command was answered, and the host has not restarted since")
	}
	return endPower(s, lease.Done, "the host has restarted since")
}

func endPower(s journal.State, outcome lease.Outcome, message string) journal.State {
	id := s.Power.Request
	s.Power = journal.Power{}
	return answer(s, lease.RequestResult{ID: id, Outcome: outcome, Message: message})
}

// offOrdered says that the host is on its way off, whatever its BMC last said.
func offOrdered(f Facts) bool {
	verb := f.Journal.Power.Verb
	return verb == lease.PowerOff || verb == lease.Shutdown || f.GoingDown && f.ShutDown
}

// claim is the bid of a host that is free.
func claim(f Facts, r lease.Report) (_ *lease.Claim, remark string) {
	switch {
	case f.Journal.Power.Request != "" || f.GoingDown || r.BMC.Power == lease.PowerOffOrdered:
		return nil, "the host was ordered to power off or cycle"
	case f.NoReserve != nil:
		return nil, fmt.Sprintf("stateDir cannot be written: %v; give it free space and make it writable", f.NoReserve)
	case r.Uncleanable != "":
		return nil, "the host could not be cleaned after a Machine: " + r.Uncleanable
	case f.Imaged && f.NoRoom != nil:
		return nil, fmt.Sprintf("the host %s, but it can take no image: %v", ImageOnly, f.NoRoom)
	case f.Imaged && f.Room == lease.Room{}:
		return nil, "the host " + ImageOnly + ", but image.disk is not set; set it, and restart the agent"
	case biosHold(r.BIOS) != "":
		return nil, biosHold(r.BIOS)
	case f.AwaitingBMC:
		return nil, "waiting a moment for the BMC's word on the host's health"
	}
	bid := &lease.Claim{
		Formats: []lease.Format{lease.Script, lease.CloudConfig, lease.CloudInit}, Critical: r.BMC.Health == "Critical",
		RecordsTenant: true, HoldsBMCPasswords: f.HoldsBMCPasswords,
	}
	if f.NoRoom != nil {
		bid.NoImage = f.NoRoom.Error()
		return bid, "takes no image: " + bid.NoImage
	}
	if bid.Room = f.Room; f.Room != (lease.Room{}) {
		bid.Formats = append(bid.Formats, lease.Ignition)
		bid.ChecksumURLs = true
	}
	if bid.ImageOnly = f.Imaged; f.Imaged {
		return bid, ImageOnly
	}
	return bid, ""
}
