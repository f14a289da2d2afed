// Package cleaning takes a tenant off a host, and notes beforehand what is the host's own.
//
// This file has the order of the work, and plan.go its dry run. Package cleanup
// finds and removes each kind of thing, and undo takes back a cloud-config.
package cleaning

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/packages"
	"github.com/hostlease/hostlease/agent/internal/bootstrap/runner"
	"github.com/hostlease/hostlease/agent/internal/cleaning/cleanup"
	"github.com/hostlease/hostlease/agent/internal/cleaning/undo"
	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/decide"
	"github.com/hostlease/hostlease/agent/internal/durable"
	"github.com/hostlease/hostlease/agent/internal/imaging/firstboot"
	"github.com/hostlease/hostlease/agent/internal/imaging/reinstall"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/agent/internal/system"
	"github.com/hostlease/hostlease/lease"
)

// Cleaner works on one host.
type Cleaner struct {
	config *config.Config
	host   cleanup.Host
	runs   runner.Runner
	notes
	// These do nothing under a test root, so tests put faults in their place.
	clearPods, clearNetwork func(context.Context, cleanup.Host) error
}

// New returns the cleaner of a host. It touches no file.
func New(c *config.Config, h cleanup.Host) *Cleaner {
	return &Cleaner{config: c, host: h, runs: runner.For(c), notes: notesIn(c.StateDir), clearPods: clearPods, clearNetwork: clearNetwork}
}

// Step does the work of one of the three phases of a cleaning.
func (c *Cleaner) Step(ctx context.Context, job journal.Job) decide.Result {
	c = new(*c)
	c.config = c.config.SparingAsNow()
	c.host = c.host.Keeping(c.config.Clean.KeepPaths)
	switch job.Phase {
	case journal.DeprovisionHook:
		return c.deprovisionHook(ctx, job)
	case journal.Reboot:
		return c.reboot(ctx, job)
	}
	return c.removal(ctx, job)
}

// beforeHookLimit bounds the wait for a hook that may be what frees a volume.
const beforeHookLimit = 3 * time.Minute

func (c *Cleaner) deprovisionHook(ctx context.Context, job journal.Job) decide.Result {
	// The hook runs in any case: it may be what frees a stuck process.
	stopErr := c.beforeHook(ctx, job)
	hooks := c.config.Hooks
	err := c.runs.Hook(ctx, job, "deprovision", hooks.Deprovision, hooks.DeprovisionTimeout)
	if err == nil || ctx.Err() != nil {
		return decide.Result{}
	}
	// The Machine's deletion ends only once nothing runs.
	return decide.Result{Failure: err.Error(), Stopped: stopErr == nil && c.host.SparingMounts().RemoveContainers(ctx) == nil}
}

// beforeHook keeps Pods' volumes out of the reach of a hook that deletes
// folders. The removal does it all again, and reports what fails.
func (c *Cleaner) beforeHook(ctx context.Context, job journal.Job) (stopErr error) {
	defer limitMemory()()
	t, stopErr := c.stop(ctx, job)
	err := t.unknown
	if stopErr == nil && err == nil {
		ctx, cancel := context.WithTimeout(ctx, beforeHookLimit)
		defer cancel()
		err = c.clearPods(ctx, t.Host)
	}
	if err != nil {
		slog.Warn("The deprovision hook runs, though the work before it failed", "error", err)
	}
	return stopErr
}

func (c *Cleaner) removal(ctx context.Context, job journal.Job) decide.Result {
	defer limitMemory()()
	t, err := c.stop(ctx, job)
	if err == nil {
		err = removePods(ctx, t)
	}
	if err != nil {
		return decide.Result{Failure: err.Error()}
	}
	var boot journal.BootID
	if err = t.unknown; err == nil {
		err = c.removeTraces(ctx, t.Host, job)
	}
	if err == nil {
		boot, err = c.conclude(ctx, t.Host)
	}
	if running := c.host.CheckStopped(); running != nil || err != nil {
		return decide.Result{Failure: cmp.Or(running, err).Error(), Stopped: running == nil}
	}
	return decide.Result{RebootFrom: boot}
}

func removePods(ctx context.Context, t tenant) error {
	if t.unknown != nil {
		t.Host = t.SparingMounts()
	}
	t.ReviveRuntimes(ctx)
	return t.RemoveContainers(ctx)
}

// clearPods unmounts no volume that a container may still write to.
func clearPods(ctx context.Context, h cleanup.Host) error {
	if err := removePods(ctx, tenant{Host: h}); err != nil {
		return err
	}
	return h.Volumes().Do(ctx)
}

func clearNetwork(ctx context.Context, h cleanup.Host) (first error) {
	for _, task := range networkTasks(h) {
		first = cmp.Or(first, task.Do(ctx))
	}
	return first
}

func networkTasks(h cleanup.Host) []cleanup.Task {
	return []cleanup.Task{h.VirtualIPs(), h.Interfaces(), h.Rules(), h.NFTables()}
}

// removeTraces needs the kubelet and the containers stopped. It does all that
// it safely can before it returns the first error.
func (c *Cleaner) removeTraces(ctx context.Context, h cleanup.Host, job journal.Job) error {
	pods := h.CheckNoPods(ctx)
	inRuntime := pods
	if pods != nil {
		h = h.SparingCNI() // or no later try could remove them
	} else {
		inRuntime = c.removeImages(ctx, h, job)
	}
	// A service may serve a volume, or keep it busy.
	stuck := h.Volumes().Do(ctx)
	services := c.stopServices(ctx, h, inRuntime != nil)
	if stuck != nil {
		stuck = h.Volumes().Do(ctx)
	}
	stuck = cmp.Or(stuck, h.Shims().Do(ctx), h.Sandboxes().Do(ctx))
	network := c.clearNetwork(ctx, h)
	// Undoing comes before the removal, or it could put back a file that must go.
	var undone error
	if log := undo.For(c.config); stuck == nil {
		if points := log.MountPoints(); len(points) > 0 {
			_ = h.WithEtcdDataOn(points).RemoveData(ctx) // while it is in reach, since hostReuse keeps the disk; the second removal reports faults
		}
		undone = log.Revert(ctx)
	}
	if cmp.Or(inRuntime, services, stuck) == nil {
		if undone == nil && !h.KeepsUnits(ctx) {
			undone = c.config.System().Do(func() error { return packages.In(c.config.StateDir).Remove(ctx, h.Protected()) })
		}
		undone = cmp.Or(undone, h.Snaps().Do(ctx), h.BootstrapFiles().Do(ctx))
	}
	// Credentials go even from a host that ends up quarantined.
	removed := h.RemoveData(ctx)
	if removed == nil {
		removed = h.OperatorFiles().Do(ctx)
	}
	cni := h.SetCNIConfigAside(filepath.Join(c.config.StateDir, "replaced"))
	if cni == nil {
		cni = h.CNIConfig().Do(ctx)
	}
	restarted := h.ReloadUnits(ctx)
	if cmp.Or(inRuntime, stuck, undone, restarted) == nil {
		// Until then, such a service may put the tenant's address back.
		if restarted = h.RestartReconfigured(ctx); network != nil {
			network = c.clearNetwork(ctx, h)
		}
	}
	if err := cmp.Or(inRuntime, stuck, services, network, undone, removed, cni, restarted); err != nil {
		return err
	}
	if firstboot.Installed(c.config) {
		if err := reinstall.For(c.config).WipeDrive(); err != nil {
			return err
		}
	}
	return cmp.Or(c.wipeDisks(ctx, job), h.CheckEtcdData(), h.CheckNoCredentials())
}

func (c *Cleaner) removeImages(ctx context.Context, h cleanup.Host, job journal.Job) error {
	var removed error
	err := c.history.update(func(past *storedHistory) {
		if job.KeepDisks {
			past.Images = h.KeepImages(ctx, past.Images)
		} else if removed = h.Images(past.Images).Do(ctx); removed == nil {
			past.Images = nil
		}
	})
	return cmp.Or(removed, err)
}

func (c *Cleaner) stopServices(ctx context.Context, h cleanup.Host, spareRuntime bool) error {
	units, err := h.UnitsToRestore(ctx)
	noted := c.history.update(func(past *storedHistory) {
		past.Units = slices.Compact(slices.Sorted(slices.Values(slices.Concat(past.Units, units))))
	})
	return cmp.Or(err, noted, h.Services(spareRuntime).Do(ctx))
}

// conclude lists what is left, and returns the current boot if a reboot is to follow.
func (c *Cleaner) conclude(ctx context.Context, h cleanup.Host) (boot journal.BootID, _ error) {
	policy := rebootPolicy(c.config)
	var state []string
	if policy == config.RebootAuto {
		state = h.SettledKernelState(ctx)
	}
	if policy == config.RebootAlways || len(state) > 0 {
		id, err := system.BootID()
		if err != nil {
			return "", fmt.Errorf("clean.reboot: %w", err)
		}
		boot = journal.BootID(id)
		slog.Info("Rebooting to finish the cleaning", "policy", policy, "left", firstFew(state))
	}
	found := slices.Concat(packages.In(c.config.StateDir).Leftovers(ctx, true), h.Leftovers(ctx, nil), h.KernelLeftovers())
	if err := c.noteLeftovers(found); err != nil {
		return "", err
	}
	return boot, cmp.Or(durable.Discard(c.snapshot.path, c.node.path), packages.In(c.config.StateDir).Drop())
}

// rebootPolicy never has a test root rebooted.
func rebootPolicy(c *config.Config) config.Reboot {
	return system.Pick(c.System(), c.Clean.Reboot, config.RebootNever)
}

func firstFew(names []string) string { return strings.Join(lease.Lines(names, 5), ", ") }

func disksToWipe(c *config.Config, job journal.Job) []string {
	if job.KeepDisks {
		return nil
	}
	return c.Clean.WipeDisks
}

// reboot asks for one until the boot has changed, so a restart of the agent
// neither skips it nor adds a second.
func (c *Cleaner) reboot(ctx context.Context, job journal.Job) decide.Result {
	boot, err := system.BootID()
	if err == nil && journal.BootID(boot) == job.BootID {
		err = c.host.Reboot(ctx)
	}
	if err == nil {
		err = c.checkKernel(ctx, job)
	}
	running := c.host.CheckStopped()
	if evidence := c.host.Evidence(); err == nil && len(evidence) > 0 {
		err = fmt.Errorf("after the reboot the host holds %s; stop what writes it at boot, or take it out of clean.keepPaths",
			strings.Join(evidence, ", "))
	}
	if err = cmp.Or(running, err); err != nil {
		return decide.Result{Failure: err.Error(), Stopped: running == nil}
	}
	return decide.Result{}
}

// checkKernel asks it again after a reboot.
func (c *Cleaner) checkKernel(ctx context.Context, job journal.Job) error {
	defer limitMemory()()
	h, err := c.sinceBaseline(ctx, job)
	return cmp.Or(err, h.CheckNoNetworkDisks())
}

// tenant is the host with all that is known of its tenant.
type tenant struct {
	cleanup.Host
	// unknown is why some of that is not. Processes are then stopped, and nothing is removed.
	unknown error
}

// stop ends what earlier steps or a first boot started, and the kubelet. In that order, or a
// bootstrap that still runs could start the kubelet again.
func (c *Cleaner) stop(ctx context.Context, job journal.Job) (t tenant, _ error) {
	made := c.AfterBootstrap(ctx, time.Time{})
	ended := cmp.Or(c.runs.EndAll(ctx, runner.Name(job)), firstboot.Forget(ctx, c.config))
	h, baseline := c.sinceBaseline(ctx, job)
	// While the kubelet still shows its flags. What the files name must outlast them.
	old, nodeErr := c.node.read()
	h, found := h.WithNodeInfo(h.WithHostPaths(ctx, old, cleanup.SeenContainers{}))
	if nodeErr == nil && !reflect.DeepEqual(old, found) {
		nodeErr = c.node.write(found)
	}
	if job.KeepDisks {
		h = h.KeepingVolumes()
	}
	return tenant{h, cmp.Or(made, baseline, nodeErr)}, cmp.Or(ended, h.StopKubelet(ctx, c.kubeletNote()))
}
