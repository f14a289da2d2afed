package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/power"
)

type resumeOptions struct {
	cmd  *cobra.Command
	wait time.Duration
}

func newResume(target *Cluster) *cobra.Command {
	var o resumeOptions
	o.cmd = hostsCommand(target, "resume", "Put hosts back into service after 'host maintain'", o.run)
	o.cmd.Long = o.cmd.Short + `.

A fencer powers on a host that is off. Once the Node is Ready, it is uncordoned
and its health checks act again; after an hour that happens anyway. What was
cordoned or paused before the maintenance stays so.`
	o.cmd.Flags().DurationVar(&o.wait, "wait", maintenanceWait, "how long to wait for each host; 0 only gives the order")
	return o.cmd
}

func (o *resumeOptions) run(ctx context.Context, h hostClient) (string, error) {
	var maintained bool
	host, err := h.edit(ctx, func(host *v1alpha1.Host) error {
		maintained, host.Spec.Maintenance = host.Spec.Maintenance != nil || maintenanceStep(host) != "", nil
		return cmp.Or(checkUnpaused(host), checkBoard(host))
	})
	switch {
	case err != nil:
		return "", err
	case !maintained && down(host): // somebody else may have turned it off
		return "is not in maintenance; if it is off, 'host power on' starts it", nil
	case !maintained:
		return "is not in maintenance, so nothing was changed", nil
	}
	// A board was seen by a fencer or a running agent, so after its approval nobody need press a button.
	deadline, approved := time.Now().Add(o.wait), hasNewBoard(host)
	// A power-on during the shutdown would be lost, so it waits until the BMC has said "off".
	host = h.follow(ctx, o.cmd, host, o.wait, func(h *v1alpha1.Host) bool {
		return resumed(h) || needsButton(h) && !approved || needsPowerOn(h) || checkBoard(h) != nil
	})
	if host != nil && needsPowerOn(host) {
		o.cmd.PrintErrf("%s: Powering on\n", host.Name)
		if _, err := h.request(ctx, v1alpha1.ActionPowerOn, host, time.Until(deadline)); err != nil {
			return "", fmt.Errorf("%w; run the command again once that is mended, or press the power button", err)
		}
		host = h.follow(ctx, o.cmd, host, time.Until(deadline), resumed)
	}
	switch {
	case host == nil:
		return "", noSuchHost{h.key}
	case resumed(host):
		return "resumed", nil
	case checkBoard(host) != nil:
		return "", checkBoard(host)
	case needsButton(host) && !approved:
		return fmt.Sprintf("resumes once its agent is back. No fencer can power it on (%s): if it is off, somebody must press its power button. "+
			"Health checks wait for up to %.0f minutes", conditionMessage(host, v1alpha1.Fenceable), binding.ResumeLimit.Minutes()), nil
	case o.wait == 0 && down(host):
		return "is resuming; run the command again if it is, or ends up, off", nil
	case o.wait == 0:
		return "is resuming; its condition InMaintenance has the progress", nil
	}
	awaited := v1alpha1.InMaintenance
	if !connected(host) {
		awaited = v1alpha1.AgentConnected
	}
	return "", fmt.Errorf("Host %s is not back yet (%s); run the command again", host.Name, conditionMessage(host, awaited))
}

// down says that the host is off, silent, or on its way down.
func down(h *v1alpha1.Host) bool {
	return !connected(h) || h.Status.Power == v1alpha1.PowerOff || h.Status.Power == v1alpha1.PowerOffUnconfirmed
}

func resumed(h *v1alpha1.Host) bool {
	return maintenanceStep(h) == "" && !down(h) && (h.Spec.Request == nil || h.Spec.Request.Action != v1alpha1.ActionShutdown)
}

func hasNewBoard(h *v1alpha1.Host) bool {
	return slices.ContainsFunc(h.Status.PendingBoards, func(b v1alpha1.PendingBoard) bool { return !b.Replaced })
}

// checkBoard keeps the holds on a host that cannot come back. The status may still list a board that has just been approved.
func checkBoard(h *v1alpha1.Host) error {
	approved := func(b v1alpha1.PendingBoard) bool { return power.BoardIsApproved(h, b) }
	if !hasNewBoard(h) || fenceable(h) || slices.ContainsFunc(h.Status.PendingBoards, approved) {
		return nil
	}
	return fmt.Errorf("Host %s cannot resume while a new mainboard waits for 'host approve' (%s); run the command again after that",
		h.Name, conditionMessage(h, v1alpha1.AgentConnected))
}

func needsButton(h *v1alpha1.Host) bool { return down(h) && !fenceable(h) }

func needsPowerOn(h *v1alpha1.Host) bool {
	return h.Status.Power == v1alpha1.PowerOff && fenceable(h) && h.Spec.Request == nil
}
