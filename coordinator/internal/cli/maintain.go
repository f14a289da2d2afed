package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// maintenanceWait is long enough for most drains, and for a server to boot.
const maintenanceWait = 10 * time.Minute

type maintainOptions struct {
	confirmation
	reason   string
	shutdown bool
	wait     time.Duration
}

func newMaintain(target *Cluster) *cobra.Command {
	var o maintainOptions
	cmd := hostsCommand(target, "maintain", "Take hosts out of service, and keep their Machines", o.run)
	cmd.Long = cmd.Short + `.

Health checks are held off, the Node is cordoned and drained, and the host takes
no new Machine. 'host resume' undoes it all.

--shutdown has the agent shut the system down once it is drained. That order
runs once, and lapses if the drain takes more than 10 minutes.`
	cmd.Example += ` --reason "swap DIMM A3" --shutdown`
	o.addTo(cmd)
	cmd.Flags().StringVar(&o.reason, "reason", "", "why the host is out of service (required)")
	cmd.Flags().BoolVar(&o.shutdown, "shutdown", false, "shut the system down after the drain")
	cmd.Flags().DurationVar(&o.wait, "wait", maintenanceWait, "how long to wait for each host; 0 only gives the order")
	cmd.PreRunE = func(*cobra.Command, []string) error { return checkReason(o.reason) }
	return cmd
}

func checkReason(reason string) error {
	switch {
	case strings.TrimSpace(reason) == "":
		return errors.New("say why with --reason, for whoever finds the host out of service")
	case utf8.RuneCountInString(reason) > v1alpha1.MaxReasonLength || !utf8.ValidString(reason) || strings.ContainsFunc(reason, unicode.IsControl):
		return fmt.Errorf("--reason must be one line of text, of at most %d characters", v1alpha1.MaxReasonLength)
	}
	return nil
}

func (o *maintainOptions) run(ctx context.Context, h hostClient) (string, error) {
	host, err := o.order(ctx, h)
	switch {
	case err != nil:
		return "", err
	case o.wait == 0:
		return "is going into maintenance; its condition InMaintenance has the progress", nil
	}
	var shutdown *v1alpha1.Request
	if o.shutdown {
		shutdown = host.Spec.Request
	}
	var result string
	host = h.follow(ctx, o.cmd, host, o.wait, func(seen *v1alpha1.Host) bool {
		result, err = maintenanceOutcome(seen, shutdown)
		return result != "" || err != nil
	})
	switch {
	case host == nil:
		return "", noSuchHost{h.key}
	case result == "" && err == nil:
		return "", fmt.Errorf("Host %s is not ready for work yet (%s); the maintenance goes on, so run the command again", host.Name, conditionMessage(host, v1alpha1.InMaintenance))
	}
	return result, err
}

func (o *maintainOptions) order(ctx context.Context, h hostClient) (*v1alpha1.Host, error) {
	meant, err := h.getUnpaused(ctx)
	if err == nil {
		err = o.confirm(ctx, meant)
	}
	if err != nil {
		return nil, err
	}
	host, err := h.edit(ctx, func(host *v1alpha1.Host) error {
		if host.Spec.Maintenance = (&v1alpha1.Maintenance{Reason: o.reason}); o.shutdown {
			return h.setRequest(ctx, v1alpha1.ActionShutdown, meant, host)
		}
		return nil
	})
	if err == nil && host.Spec.Maintenance == nil {
		err = errors.New("the Host CRD is of an earlier release, and has no spec.maintenance; apply this release's crds.yaml and coordinator.yaml")
	}
	return host, err
}

// confirm asks of a mere drain only for many Hosts, since a selector may match more than was meant.
func (o *maintainOptions) confirm(ctx context.Context, h *v1alpha1.Host) error {
	switch {
	case !o.shutdown && crewOf(ctx) == nil:
		return nil
	case !o.shutdown:
		return o.ask("Drain host " + h.Name + "?")
	case !fenceable(h):
		o.cmd.PrintErrf("No fencer can power host %s on again, so somebody will have to press its power button.\n", h.Name)
	}
	return o.put(question{text: "Drain host " + h.Name + ", and shut it down?" + fencerWarning(h), grave: h.Spec.Binding != nil})
}

// maintenanceOutcome returns neither a result nor an error while there is more to wait for. shutdown may be nil.
func maintenanceOutcome(h *v1alpha1.Host, shutdown *v1alpha1.Request) (string, error) {
	if h.Spec.Maintenance == nil {
		return "", fmt.Errorf("somebody has resumed Host %s meanwhile", h.Name)
	}
	if shutdown != nil {
		switch s := outcomeOf(h, shutdown); {
		case s == nil && h.Spec.Request != nil && h.Spec.Request.ID != shutdown.ID:
			return "", fmt.Errorf("Host %s is in maintenance, but a %s request has taken the shutdown's place", h.Name, h.Spec.Request.Action)
		case s == nil:
			return "", nil
		case s.State != v1alpha1.RequestDone && s.State != v1alpha1.RequestUnconfirmed:
			return "", fmt.Errorf("Host %s is in maintenance, but its shutdown is %s: %s", h.Name, s.State, s.Message)
		}
	}
	switch reason := maintenanceStep(h); {
	case reason == v1alpha1.ReasonUnmanagedNode:
		return "", fmt.Errorf("Host %s is in maintenance, but not drained (%s)", h.Name, conditionMessage(h, v1alpha1.InMaintenance))
	case reason == v1alpha1.ReasonOff:
		return "is in maintenance, and its BMC says that it is off", nil
	case shutdown == nil && (reason == v1alpha1.ReasonDrained || reason == v1alpha1.ReasonShuttingDown):
		return "is in maintenance, and drained", nil
	case shutdown != nil && !fenceable(h):
		return "is in maintenance, and shutting down; no fencer can confirm that, so see that it is off before you open it", nil
	}
	return "", nil
}

// outcomeOf is nil until the request has ended.
func outcomeOf(h *v1alpha1.Host, req *v1alpha1.Request) *v1alpha1.RequestStatus {
	if last := h.Status.LastRequest; last != nil && last.ID == req.ID && binding.RequestClosed(last.State) {
		return last
	}
	return nil
}

// maintenanceStep is the reason of the condition InMaintenance, or "".
func maintenanceStep(h *v1alpha1.Host) v1alpha1.Reason {
	if c := meta.FindStatusCondition(h.Status.Conditions, string(v1alpha1.InMaintenance)); c != nil {
		return v1alpha1.Reason(c.Reason)
	}
	return ""
}

func fenceable(h *v1alpha1.Host) bool {
	return meta.IsStatusConditionTrue(h.Status.Conditions, string(v1alpha1.Fenceable))
}

// follow is watch, and tells each step of the maintenance.
func (h hostClient) follow(ctx context.Context, cmd *cobra.Command, host *v1alpha1.Host, limit time.Duration, done func(*v1alpha1.Host) bool) *v1alpha1.Host {
	told := conditionMessage(host, v1alpha1.InMaintenance)
	return h.watch(ctx, host, limit, func(seen *v1alpha1.Host) bool {
		if step := conditionMessage(seen, v1alpha1.InMaintenance); step != told && maintenanceStep(seen) != "" {
			told = step
			cmd.PrintErrf("%s: %s\n", seen.Name, advise(cmd, step))
		}
		return done(seen)
	})
}
