package cleaning

import (
	"cmp"
	"context"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/packages"
	"github.com/hostlease/hostlease/agent/internal/cleaning/cleanup"
	"github.com/hostlease/hostlease/agent/internal/cleaning/undo"
	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/imaging/firstboot"
	"github.com/hostlease/hostlease/agent/internal/journal"
)

// Plan says what cleaning would do now, in order, and changes nothing.
// It lists all that it can, and returns the first fault that cleaning would meet.
func Plan(ctx context.Context, c *config.Config, job journal.Job) (plan []string, first error) {
	defer limitMemory()()
	h, err := cleanup.New(c.Root, c.Clean.KeepPaths)
	if err != nil {
		return nil, err
	}
	cleaner := New(c, h)
	h, first = cleaner.sinceBaseline(ctx, job)
	node, err := cleaner.node.read()
	h, _ = h.WithNodeInfo(h.WithHostPaths(ctx, node, cleanup.SeenContainers{}))
	history, historyErr := cleaner.history.read()
	if first = cmp.Or(first, err, historyErr); job.KeepDisks {
		h = h.KeepingVolumes()
	}
	known := map[string]bool{}
	add := func(lines []string, err error) {
		// What cloud-config wrote may lie in a folder that goes anyway.
		for _, line := range lines {
			if !known[line] {
				plan, known[line] = append(plan, line), true
			}
		}
		first = cmp.Or(first, err)
	}
	addIf := func(applies bool, line string) {
		if applies {
			plan = append(plan, line)
		}
	}

	addIf(job.Phase != journal.Free, "end the processes that the hooks and the bootstrap started")
	addIf(firstboot.Installed(c), "disable cloud-init, if it ran, and remove the first boot's copies of the bootstrap data and its config drive")
	units, err := h.NodeUnits(ctx)
	for _, unit := range units {
		plan, known["disable and stop "+unit] = append(plan, "disable and stop "+unit+", if it exists"), true
	}
	add(h.PendingContainers(ctx), err)
	add(h.Volumes().Pending(ctx))
	addIf(c.Hooks.Deprovision != "", "run the deprovision hook "+c.Hooks.Deprovision)
	if !job.KeepDisks {
		add(h.Images(history.Images).Pending(ctx))
	}
	for _, task := range append([]cleanup.Task{h.Services(false), h.Shims(), h.Sandboxes()}, networkTasks(h)...) {
		add(task.Pending(ctx))
	}
	add(undo.For(c).Pending())
	installed, kept := packages.In(c.StateDir), h.KeepsUnits(ctx)
	if !kept {
		add(installed.Pending(ctx))
	}
	add(h.Snaps().Pending(ctx))
	add(h.BootstrapFiles().Pending(ctx))
	add(h.PendingData(ctx))
	add(h.OperatorFiles().Pending(ctx))
	add(h.CNIConfig().Pending(ctx))
	add(h.PendingRestarts(ctx))
	add(h.PendingDisks(disksToWipe(c, job), c.Clean.Erase == config.SecureErase))
	add(nil, h.CheckEtcdData())

	going := func(path string) bool { return known["remove "+path] || known["put back "+path] }
	left, state := append(installed.Leftovers(ctx, kept), h.Leftovers(ctx, going)...), h.TenantsKernelState()
	switch policy := rebootPolicy(c); {
	case policy == config.RebootAlways:
		plan = append(plan, "reboot")
	case policy == config.RebootAuto && len(state) > 0:
		plan = append(plan, "reboot, if the kernel still has any of: "+firstFew(state))
	default:
		for _, name := range state {
			left = append(left, cleanup.Leftover{Text: name})
		}
	}
	for _, l := range append(left, h.Remaining(history.Leftovers)...) {
		add([]string{"leave " + l.Text}, nil)
	}
	return plan, first
}
