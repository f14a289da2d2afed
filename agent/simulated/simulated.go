//go:build simulation

// Package simulated lends the agent's decisions to lab/simulation, which may not
// import them. No other build has it.
package simulated

import (
	"github.com/hostlease/hostlease/agent/internal/decide"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/agent/internal/power/fence"
)

type (
	Facts  = decide.Facts
	Fresh  = decide.Fresh
	Result = decide.Result

	State  = journal.State
	Job    = journal.Job
	JobID  = journal.JobID
	BootID = journal.BootID

	Fencer = fence.State
)

const (
	Free      = journal.Free
	Bootstrap = journal.Bootstrap
	Download  = journal.Download
	Staged    = journal.Staged
	Reinstall = journal.Reinstall
	FirstBoot = journal.FirstBoot
	Removal   = journal.Removal
)

var (
	OnStart       = decide.OnStart
	OnOrder       = decide.OnOrder
	OnResult      = decide.OnResult
	OnPowerResult = decide.OnPowerResult
	Report        = decide.Report

	NewFencer   = fence.NewState
	Prove       = fence.Prove
	NeedsGuard  = fence.NeedsGuard
	FenceResult = fence.Result
	MediaResult = fence.MediaResult
)
