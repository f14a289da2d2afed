package cleanup

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/hostlease/hostlease/agent/internal/durable"
	"github.com/hostlease/hostlease/agent/internal/system"
)

// KubeletUnit is the kubelet's service.
const KubeletUnit = "kubelet.service"

// unitLimit outlasts systemd's default of 90 s before it kills a service.
const unitLimit = 100 * time.Second

// StopKubelet stops [Host.NodeUnits] for good, if they exist. If the kubelet's was
// enabled, the file note says so to [Host.RestoreKubelet].
func (h Host) StopKubelet(ctx context.Context, note string) error {
	ctx, cancel := context.WithTimeout(ctx, unitLimit)
	defer cancel()
	state, err := h.sys.Systemd().StateOf(ctx, KubeletUnit)
	if state.Enabled {
		// A full disk must not keep a kubelet running.
		_ = durable.WriteFile(note, nil, 0o600)
	}
	units, listErr := h.NodeUnits(ctx)
	for _, unit := range units {
		err = errors.Join(err, h.sys.Systemd().DisableAndStop(ctx, unit))
	}
	return errors.Join(err, listErr)
}

// NodeUnits lists the services that may run a kubelet or a control plane here.
func (h Host) NodeUnits(ctx context.Context) (units []string, err error) {
	units = system.Pick(h.sys, []string{KubeletUnit}, nil)
	for _, d := range h.distributions() {
		found, listErr := h.sys.Systemd().Matching(ctx, d.services...)
		units, err = union(units, slices.DeleteFunc(found, func(unit string) bool { return unit == d.runtimeService })), cmp.Or(err, listErr)
	}
	// A bootstrap may give the kubelet's service any name.
	for _, w := range h.ownWorkloads() {
		if w.kubelet && slices.Contains(slices.Concat(h.made.Units, h.made.Started, h.made.Woken), w.service) {
			units = union(units, []string{w.service})
		}
	}
	return units, err
}

func (h Host) isDistributionUnit(unit string) bool {
	return slices.ContainsFunc(h.distributions(), func(d distribution) bool { return matchesAny(unit, d.services) })
}

func (h Host) isNodeUnit(unit string) bool { return unit == KubeletUnit || h.isDistributionUnit(unit) }

func (h Host) surveyServices(ctx context.Context, b *Baseline) (err error) {
	var patterns []string
	for _, d := range distributions {
		patterns = append(patterns, d.services...)
	}
	b.Active, err = h.sys.Systemd().Active(ctx, patterns...)
	return err
}

// RestoreKubelet enables the service again if cleaning disabled it. kubeadm
// only starts it, so the next Node would not outlast its first reboot.
func (h Host) RestoreKubelet(ctx context.Context, note string) error {
	if _, err := os.Stat(note); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, unitLimit)
	defer cancel()
	if err := h.sys.Systemd().Enable(ctx, KubeletUnit); err != nil {
		return err
	}
	return os.Remove(note)
}
