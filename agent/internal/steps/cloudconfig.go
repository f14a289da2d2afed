package steps

import (
	"context"
	"fmt"
	"time"

	"github.com/hostlease/hostlease/agent/internal/apply"
	"github.com/hostlease/hostlease/agent/internal/cloudconfig"
	"github.com/hostlease/hostlease/agent/internal/inventory"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/lease"
)

// checkLimit keeps a slow user directory from stalling the agent's loop.
const checkLimit = 10 * time.Second

// CheckOrder returns why the order's cloud-config, if it has one, cannot be
// applied. It changes nothing.
func (s *Steps) CheckOrder(o lease.Order) error {
	if o.Verb != lease.Provision || o.Format != lease.CloudConfig {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), checkLimit)
	defer cancel()
	return s.task(o.ProviderID).Check(ctx, o.Bootstrap, s.config.Hooks.Provision != "")
}

func (s *Steps) cloudConfig(ctx context.Context, job journal.Job) error {
	path, args, err := s.task(job.ProviderID).Command(s.script)
	if err == nil {
		p := s.program(job, path)
		p.Args = args
		err = s.runs.Run(ctx, runName(job), p)
	}
	if err != nil {
		return fmt.Errorf("the cloud-config %w", err)
	}
	return nil
}

func (s *Steps) task(providerID string) apply.Task {
	addresses, _ := inventory.Addresses(s.config.NodeIP) // a template that asks for a missing one is refused
	return apply.Task{
		Root: s.config.Root, StateDir: s.config.StateDir,
		Variables: cloudconfig.Variables{Host: s.config.Name, ProviderID: providerID, Addresses: addresses},
	}
}
