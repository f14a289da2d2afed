//go:build simulation

// Package simulated lends the agent's decisions to lab/simulation, which may not
// import them. No other build has it.
package simulated

import (
	"github.com/hostlease/hostlease/agent/internal/decide"
	"github.com/hostlease/hostlease/agent/internal/journal"
)

type (
	Facts  = decide.Facts
	Fresh  = decide.Fresh
	Result = decide.Result

	State  = journal.State
	Job    = journal.Job
	JobID  = journal.JobID
	BootID = journal.BootID
)

const (
	Free      = journal.Free
	Bootstrap = journal.Bootstrap
	Removal   = journal.Removal
)

var (
	OnStart       = decide.OnStart
	OnOrder       = decide.OnOrder
	OnResult      = decide.OnResult
	OnPowerResult = decide.OnPowerResult
	Report        = decide.Report
)
