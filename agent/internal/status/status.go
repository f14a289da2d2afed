// Package status shows how a running agent stands: to the status command over
// a Unix socket, and to probes and Prometheus over HTTP.
package status

import (
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hostlease/hostlease/lease"
)

// Status is how an agent stands at one moment.
type Status struct {
	Name string `json:"name"`
	// Connected says that the agent holds its lease in etcd.
	Connected bool `json:"connected"`
	// Problem is why the agent is not ready. It is empty if it is.
	Problem  string `json:"problem,omitempty"`
	Claiming bool   `json:"claiming"`

	State         lease.State          `json:"state"`
	Message       string               `json:"message,omitempty"`
	Machine       string               `json:"machine,omitempty"`
	Binding       lease.BindingID      `json:"binding,omitempty"`
	Deprovisioned lease.BindingID      `json:"deprovisioned,omitempty"`
	Request       *lease.RequestResult `json:"request,omitempty"`
	Timings       []lease.Timing       `json:"timings,omitempty"`
	Journal       lease.JournalID      `json:"journal,omitempty"`
	Addresses     []string             `json:"addresses,omitempty"`
	BMC           lease.BMC            `json:"bmc,omitzero"`
	KeptFor       lease.Pool           `json:"keptFor,omitempty"`
	Leftovers     []string             `json:"leftovers,omitempty"`
	Fencer        *lease.Fencer        `json:"fencer,omitempty"`
	Version       string               `json:"version"`
}

// Board holds the latest Status for readers that must not wait for the agent's
// loop. Post to it before serving it.
type Board struct{ latest atomic.Pointer[posting] }

type posting struct {
	Status
	at time.Time
}

// Post replaces the status, and shows that the agent's loop still turns.
func (b *Board) Post(s Status) { b.latest.Store(&posting{s, time.Now()}) }

// release is set by the linker in packages.
var release string

// Version is the version of this program.
var Version = sync.OnceValue(func() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
})
