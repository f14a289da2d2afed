// Package bootstrap applies a Machine's bootstrap data to the running system.
//
// Package userdata unpacks and renders the data, and cloudconfig takes or refuses
// each key. Package apply refuses what this host cannot do, and does the rest.
package bootstrap

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/apply"
	"github.com/hostlease/hostlease/agent/internal/bootstrap/runner"
	"github.com/hostlease/hostlease/agent/internal/bootstrap/supervise"
	"github.com/hostlease/hostlease/agent/internal/bootstrap/userdata"
	"github.com/hostlease/hostlease/agent/internal/cleaning"
	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/agent/internal/rootfs"
	"github.com/hostlease/hostlease/lease"
)

// InPlace provisions a host that keeps its system.
type InPlace struct {
	Config *config.Config
	// Cleaner notes what the host had before, and what the bootstrap makes.
	Cleaner *cleaning.Cleaner
}

// Check returns why the order's data would be refused. It changes nothing.
func (p InPlace) Check(ctx context.Context, o lease.ProvisionOrder, d userdata.Document) error {
	return p.task(o.HostReuse).Check(ctx, d, p.Config.Hooks.Provision != "")
}

// Step runs the provision hook or the bootstrap data.
func (p InPlace) Step(ctx context.Context, job journal.Job) error {
	err := p.Cleaner.BeforeProvisioning(ctx, job)
	if err == nil {
		err = p.Cleaner.CheckNotLost(job)
	}
	switch hooks := p.Config.Hooks; {
	case err != nil:
	case job.Phase == journal.ProvisionHook:
		err = runner.For(p.Config).Hook(ctx, job, "provision", hooks.Provision, hooks.ProvisionTimeout)
	case job.Format == lease.CloudConfig, job.Format == lease.CloudInit:
		err = p.cloudConfig(ctx, job)
	default:
		err = p.script(ctx, job)
	}
	if job.Phase == journal.Bootstrap && ctx.Err() == nil {
		if err := p.Cleaner.AfterBootstrap(ctx, time.Now()); err != nil {
			slog.Warn("What the bootstrap made is noted at the release instead", "error", err)
		}
	}
	return err
}

func (p InPlace) task(keepData bool) apply.Task {
	c := p.Config
	return apply.Task{Root: c.Root, StateDir: c.StateDir, Disks: c.Clean.WipeDisks, KeepData: keepData}
}

func (p InPlace) cloudConfig(ctx context.Context, job journal.Job) error {
	task := p.task(job.HostReuse)
	task.Variables = runner.Variables(p.Config, job.ProviderID)
	path, args, err := task.Command(runner.DataFile(p.Config))
	if err == nil {
		err = runner.For(p.Config).Step(ctx, job, supervise.Program{Path: path, Args: args})
	}
	if err != nil {
		return fmt.Errorf("the cloud-config %w", err)
	}
	return nil
}

func (p InPlace) script(ctx context.Context, job journal.Job) error {
	path := runner.DataFile(p.Config)
	if err := runner.For(p.Config).Step(ctx, job, supervise.Program{Path: path}); err != nil {
		return fmt.Errorf("the bootstrap script %w", err)
	}
	tree, err := rootfs.Open(p.Config.System())
	if err != nil {
		return err
	}
	defer tree.Close()
	script, err := os.ReadFile(path)
	if success := userdata.SuccessOfScript(script); success.NeedsSentinel && !success.Await(ctx, tree) {
		return fmt.Errorf("the bootstrap script names %s, and ended without writing it, so it did not succeed", userdata.Sentinel)
	}
	return err
}
