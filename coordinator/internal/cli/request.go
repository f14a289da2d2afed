package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/power"
)

// requestOptions give a one-shot order.
type requestOptions struct {
	confirmation
	action v1alpha1.Action
	wait   time.Duration
}

// questions are for the actions that destroy.
var questions = map[v1alpha1.Action]string{
	v1alpha1.ActionClean:            "Erase the Kubernetes data of host %s, and wipe its clean.wipeDisks?",
	v1alpha1.ActionCleanKeepingData: "Erase the Kubernetes data of host %s, but spare its clean.wipeDisks?",
	v1alpha1.ActionPowerOff:         "Cut the power of host %s, with no drain?",
	v1alpha1.ActionPowerCycle:       "Power-cycle host %s, with no drain?",
}

func (o *requestOptions) command(target *Cluster, path, short string) *cobra.Command {
	cmd := hostsCommand(target, path, short, o.run)
	o.addTo(cmd)
	cmd.Flags().DurationVar(&o.wait, "wait", 10*time.Second, "how long to wait for the outcome; the order stands either way")
	return cmd
}

func requestCommand(target *Cluster, path, short string, action v1alpha1.Action) *cobra.Command {
	return (&requestOptions{action: action}).command(target, path, short)
}

const staggerFlag = "stagger"

// startCommand is for an action that starts hosts.
func startCommand(target *Cluster, path, short string, action v1alpha1.Action) *cobra.Command {
	cmd := requestCommand(target, path, short, action)
	stagger := cmd.Flags().Duration(staggerFlag, defaultStagger, "time between the orders for several hosts, which spares their power supply")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *stagger < 0 {
			return errors.New("--stagger is negative: give a time such as 5s, or 0 for all at once")
		}
		return nil
	}
	return cmd
}

func newPower(target *Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use: "power on|off|cycle NAME...", Short: "Power a host on or off, through a fencer or its own agent",
		Long: `Power a host on or off. A fencer does it if there is one, and sees the result;
otherwise the host's own agent does. Nothing is drained first. The order runs once,
and lapses if no agent has taken it within 10 minutes.`,
		Example: "  hostlease-coordinator host power cycle worker-0 --namespace fleet",
		RunE:    nameOneOf,
	}
	cmd.AddCommand(
		startCommand(target, "power on", "Start a host; that takes a fencer", v1alpha1.ActionPowerOn),
		requestCommand(target, "power off", "Cut a host's power; only a fencer can confirm that", v1alpha1.ActionPowerOff),
		startCommand(target, "power cycle", "Cut a host's power and restore it", v1alpha1.ActionPowerCycle),
	)
	return cmd
}

func newClean(target *Cluster) *cobra.Command {
	o := requestOptions{action: v1alpha1.ActionClean}
	cmd := o.command(target, "clean", "Clean a host that no Machine or Ready Node uses, and lift its quarantine")
	keepData := cmd.Flags().Bool("keep-data", false, "spare the clean.wipeDisks of a host that is kept for a pool")
	cmd.PreRun = func(*cobra.Command, []string) {
		if *keepData {
			o.action = v1alpha1.ActionCleanKeepingData
		}
	}
	cmd.Long = cmd.Short + `.

This removes the kubelet's credentials and etcd's data from the host, whoever
put them there, and wipes its clean.wipeDisks, also those kept for a pool unless
you pass --keep-data.
The order runs once, and lapses if the agent has not taken it within 10 minutes.`
	return cmd
}

func (o *requestOptions) run(ctx context.Context, h hostClient) (string, error) {
	host, err := h.getUnpaused(ctx)
	if err == nil && o.action.Cleans() { // so that nobody is asked for what would be refused
		err = checkClean(ctx, h.WithWatch, host)
	}
	if err == nil && questions[o.action] != "" {
		err = o.confirm(host)
	}
	if err != nil {
		return "", err
	}
	status, err := h.request(ctx, o.action, host, o.wait)
	if err != nil {
		return "", err
	}
	return h.describe(o.action, status), nil
}

func (o *requestOptions) confirm(host *v1alpha1.Host) error {
	pool := keptFor(host)
	wipesPool := pool != "" && o.action == v1alpha1.ActionClean
	if wipesPool {
		o.cmd.PrintErrf("Host %s keeps the data of %q, which this wipes.\n", host.Name, pool)
	}
	b := host.Spec.Binding
	if b != nil && b.Machine.Namespace != "" {
		o.cmd.PrintErrf("Host %s is bound to Machine %s.\n", host.Name, machineName(b))
	}
	q := question{text: fmt.Sprintf(questions[o.action], host.Name), grave: wipesPool || mayRunNode(host)}
	switch {
	case o.action.Cleans():
		return o.put(q)
	case b != nil:
		q.text += " It may run a Ready Node, for Machine " + machineName(b) + "."
	case q.grave:
		q.text += " It may run a Ready Node."
	}
	q.text += fencerWarning(host)
	return o.put(q)
}

func fencerWarning(h *v1alpha1.Host) string {
	if h.Spec.Fencer {
		return " It is a fencer, and powers no other host while it is down."
	}
	return ""
}

// mayRunNode is true in doubt, since the Node may be in a cluster that the operator's kubeconfig does not reach.
func mayRunNode(h *v1alpha1.Host) bool {
	return h.Spec.Binding != nil || h.Status.Offer == nil || h.Status.Phase != v1alpha1.PhaseAvailable && h.Status.Phase != v1alpha1.PhaseOff
}

// describe words a request that has not failed.
func (h hostClient) describe(action v1alpha1.Action, status v1alpha1.RequestStatus) string {
	switch status.State {
	case v1alpha1.RequestDone:
		return fmt.Sprintf("%s: done", action)
	case v1alpha1.RequestUnconfirmed:
		return fmt.Sprintf("%s: ordered and unconfirmed (%s)", action, status.Message)
	default:
		return fmt.Sprintf("%s: ordered, and %s (%s); 'kubectl -n %s describe hosts.hostlease.io %s' will have the outcome",
			action, status.State, cmp.Or(status.Message, "no outcome yet; check that the coordinator runs"), h.key.Namespace, h.key.Name)
	}
}

// request gives a one-shot order, and returns its outcome.
func (h hostClient) request(ctx context.Context, action v1alpha1.Action, meant *v1alpha1.Host, wait time.Duration) (v1alpha1.RequestStatus, error) {
	if action == v1alpha1.ActionPowerOn || action == v1alpha1.ActionPowerCycle {
		if err := crewOf(ctx).awaitStart(ctx); err != nil {
			return v1alpha1.RequestStatus{}, fmt.Errorf("no order was given: %w", err)
		}
	}
	host, err := h.edit(ctx, func(host *v1alpha1.Host) error { return h.setRequest(ctx, action, meant, host) })
	if err != nil {
		return v1alpha1.RequestStatus{}, err
	}
	return h.outcome(ctx, host, wait)
}

// setRequest puts the order into host, which is how meant stands now.
func (h hostClient) setRequest(ctx context.Context, action v1alpha1.Action, meant, host *v1alpha1.Host) error {
	if err := sameTenant(meant, host); err != nil {
		return err
	}
	if host.Spec.Installation.Running() {
		return fmt.Errorf("Host %s is being installed; wait for that to end. Until it writes, this ends it: "+
			`kubectl -n %s patch hosts.hostlease.io %[1]s --type merge -p '{"spec":{"request":null}}'`, host.Name, host.Namespace)
	}
	if running := runningRequest(host); running != nil {
		return fmt.Errorf("Host %s is still running a %s request; wait for it to end", host.Name, running.Action)
	}
	host.Spec.Request = &v1alpha1.Request{
		ID: uuid.NewString(), Action: action, RequestedAt: metav1.Now(), BindingID: (&binding.HostFacts{Host: host}).BindingID(),
	}
	if !action.Cleans() {
		return nil
	}
	return checkClean(ctx, h.WithWatch, host)
}

func runningRequest(h *v1alpha1.Host) *v1alpha1.RequestStatus {
	if last := h.Status.LastRequest; h.Spec.Request != nil && last != nil && last.State == v1alpha1.RequestRunning {
		return last
	}
	return nil
}

// outcome returns how the Host's request stands after the wait. A refusal or a failure is an error.
func (h hostClient) outcome(ctx context.Context, host *v1alpha1.Host, wait time.Duration) (status v1alpha1.RequestStatus, err error) {
	req := host.Spec.Request
	status, host = h.await(ctx, host, wait)
	// A fencer sees the result, so only the host's own agent may leave it open.
	unseen := status.State == v1alpha1.RequestUnconfirmed && !power.WentToFencer(host, req.ID)
	if binding.RequestClosed(status.State) && status.State != v1alpha1.RequestDone && !unseen {
		err = fmt.Errorf("%s on Host %s: %s: %s", req.Action, h.key.Name, status.State, status.Message)
	}
	return status, err
}

// await returns the last that was seen of the Host's request, and of the Host. After
// a power-off that the host's own agent sent, it stays to see whether the host goes.
func (h hostClient) await(ctx context.Context, host *v1alpha1.Host, wait time.Duration) (v1alpha1.RequestStatus, *v1alpha1.Host) {
	status, ordered := v1alpha1.RequestStatus{ID: host.Spec.Request.ID, State: v1alpha1.RequestPending}, false
	host = h.watch(ctx, host, wait, func(seen *v1alpha1.Host) bool {
		if last := seen.Status.LastRequest; last != nil && last.ID == status.ID {
			status = *last
		}
		if status.State != v1alpha1.RequestUnconfirmed || status.Action != v1alpha1.ActionPowerOff || power.WentToFencer(seen, status.ID) {
			return binding.RequestClosed(status.State)
		}
		if ordered && seen.Status.Power == v1alpha1.PowerOn {
			status.State, status.Message = v1alpha1.RequestFailed, "the BMC accepted the order, but has since said that the host is on"
			return true
		}
		ordered = ordered || seen.Status.Power == v1alpha1.PowerOffUnconfirmed
		return seen.Status.Power == v1alpha1.PowerOff || !connected(seen)
	})
	return status, host
}
