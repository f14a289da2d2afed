package steps

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/apply"
	"github.com/hostlease/hostlease/agent/internal/bootstrap/userdata"
	"github.com/hostlease/hostlease/agent/internal/inventory"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/agent/internal/rootfs"
)

func (s *Steps) variables(providerID string, own map[string]string) userdata.Variables {
	addresses, _ := inventory.Addresses(s.config.NodeIP) // a template that asks for a missing one is refused
	return userdata.Variables{Host: s.config.Name, ProviderID: providerID, Addresses: addresses, Own: own}
}

func (s *Steps) task(providerID string, keepData bool) apply.Task {
	return apply.Task{
		Root: s.config.Root, StateDir: s.config.StateDir, Disks: s.config.Clean.WipeDisks, KeepData: keepData,
		Variables: s.variables(providerID, nil),
	}
}

func (s *Steps) cloudConfig(ctx context.Context, job journal.Job) error {
	path, args, err := s.task(job.ProviderID, job.HostReuse).Command(s.script)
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

func (s *Steps) runScript(ctx context.Context, job journal.Job) error {
	if err := s.runs.Run(ctx, runName(job), s.program(job, s.script)); err != nil {
		return fmt.Errorf("the bootstrap script %w", err)
	}
	script, err := os.ReadFile(s.script)
	success := userdata.SuccessOfScript(script)
	return cmp.Or(err, s.inRoot(func(tree rootfs.FS) error {
		if success.NeedsSentinel && !success.Await(ctx, tree) {
			return fmt.Errorf("the bootstrap script names %s, and ended without writing it, so it did not succeed", userdata.Sentinel)
		}
		return nil
	}))
}

func (s *Steps) clearSentinel() error {
	return s.inRoot(func(tree rootfs.FS) error {
		_, err := userdata.ClearSentinel(tree)
		return err
	})
}

func (s *Steps) inRoot(work func(rootfs.FS) error) error {
	tree, err := rootfs.Open(s.config.System())
	if err != nil {
		return err
	}
	defer tree.Close()
	return work(tree)
}
