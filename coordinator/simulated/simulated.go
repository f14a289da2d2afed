//go:build simulation

// Package simulated lends the coordinator's loop to lab/simulation, which may not
// import it. No other build has it.
package simulated

import (
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/lifecycle"
	"github.com/hostlease/hostlease/coordinator/internal/decide/power"
	"github.com/hostlease/hostlease/coordinator/internal/reconcile"
)

type (
	Loop      = reconcile.Loop
	Config    = reconcile.Config
	IO        = reconcile.IO
	HostIndex = reconcile.HostIndex
	Reach     = reconcile.Reach
	Nodes     = reconcile.Nodes
	Facts     = lifecycle.Facts
	Caller    = power.Caller

	Action             = binding.Action
	Admission          = binding.Admission
	Bootstrap          = binding.Bootstrap
	Condition          = binding.Condition
	Drain              = binding.Drain
	Event              = binding.Event
	Grant              = binding.Grant
	Grants             = binding.Grants
	Heartbeat          = binding.Heartbeat
	Identity           = binding.Identity
	Image              = binding.Image
	Key                = binding.Key
	Machine            = binding.Machine
	MachineAPI         = binding.MachineAPI
	MachineRef         = binding.MachineRef
	MachineStatus      = binding.MachineStatus
	Node               = binding.Node
	Pool               = binding.Pool
	RemediationRequest = binding.RemediationRequest
	RemediationStatus  = binding.RemediationStatus
	Server             = binding.Server
	Step               = binding.Step
)

const (
	Workers        = reconcile.Workers
	Unlimited      = binding.Unlimited
	HostKind       = binding.HostKind
	MachineSetPool = binding.MachineSetPool

	Restored      = binding.Restored
	Reinitialized = binding.Reinitialized
	Untainted     = binding.Untainted
	TaintedByUs   = binding.TaintedByUs

	ChecksActive = binding.ChecksActive
	ChecksHeld   = binding.ChecksHeld

	HoldMachine            = binding.HoldMachine
	ReleaseMachine         = binding.ReleaseMachine
	ClearUnhealthy         = binding.ClearUnhealthy
	RemoveMachineFinalizer = binding.RemoveMachineFinalizer
	SkipDrain              = binding.SkipDrain
	WakeHost               = binding.WakeHost
)

var (
	NewLoop     = reconcile.New
	HostIndexes = reconcile.HostIndexes
	Holder      = binding.Holder
	MachineOf   = binding.MachineOf
	ProviderID  = binding.ProviderID

	TakeCall      = power.TakeCall
	ErrNoLeaveYet = power.ErrNoLeaveYet
	TicketExpiry  = binding.TicketExpiry
)
