// Package fencertest lends the lab a fencer that runs without etcd, to try against its BMCs.
package fencertest

import (
	"log/slog"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/power/fence"
)

// Fencer is the agent's own.
type Fencer = fence.Fencer

// New returns the fencer of an agent's config file.
func New(configFile string, log *slog.Logger) (*Fencer, error) {
	c, err := config.Load(configFile)
	if err != nil {
		return nil, err
	}
	return fence.New(c, log), nil
}
