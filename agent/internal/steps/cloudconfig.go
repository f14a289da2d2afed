package steps

import (
	"context"
	"fmt"

	"github.com/hostlease/hostlease/agent/internal/apply"
	"github.com/hostlease/hostlease/agent/internal/cloudconfig"
	"github.com/hostlease/hostlease/agent/internal/inventory"
	"github.com/hostlease/hostlease/agent/internal/journal"
)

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
