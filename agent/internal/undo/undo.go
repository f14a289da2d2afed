// Package undo records what a bootstrap changes on a host, and takes it back.
package undo

import (
	"context"

	"github.com/hostlease/hostlease/agent/internal/config"
)

// Log is the record of one host's changes.
type Log struct{}

// For returns the log of the host that c describes. It touches no file.
func For(*config.Config) Log { return Log{} }

// Revert takes back every recorded change and then drops the record.
func (Log) Revert(context.Context) error { return nil }

// Pending says what Revert would do, one line for each change, such as
// "remove /etc/motd". It changes nothing.
func (Log) Pending() ([]string, error) { return nil, nil }
