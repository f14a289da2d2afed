package cli

import (
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/pki"
	"github.com/hostlease/hostlease/lease"
)

type retireOptions struct {
	confirmation
	force, erase, abandonErase bool
	wait                       time.Duration
}

func newRetire(target *Cluster) *cobra.Command {
	var o retireOptions
	cmd := hostsCommand(target, "retire", "Drain and clean a host, fail its Machine, and delete the Host", o.run)
	cmd.Long = cmd.Short + `.

The host's key is revoked, so it must be enrolled again to return. The Machine's
hooks and disruption budgets hold the cleaning. A plain deletion of the Host does
none of this.

--force is your word that the server is off. If its agent is silent, the Node is
then removed with no drain, its Pods start elsewhere, and nothing is cleaned.

--erase then destroys all on the server's clean.wipeDisks, image.disk and
image.wipeDisks, its system too, and powers it off. That may take hours.
Until it has ended, the command is refused without --erase or --abandon-erase.`
	o.addTo(cmd)
	cmd.Flags().BoolVar(&o.force, "force", false, "wait for no agent: the server is off")
	cmd.Flags().BoolVar(&o.erase, "erase", false, "also erase the data disks and the system securely, and power the server off")
	cmd.Flags().BoolVar(&o.abandonErase, "abandon-erase", false, "give up an earlier --erase that is pending or has failed: the disks may keep their data")
	cmd.MarkFlagsMutuallyExclusive("force", "erase")
	cmd.MarkFlagsMutuallyExclusive("abandon-erase", "erase")
	cmd.Flags().DurationVar(&o.wait, "wait", 30*time.Second, "how long to wait for the Host to go")
	return cmd
}

func (o *retireOptions) run(ctx context.Context, h hostClient) (string, error) {
	meant, err := h.getUnpaused(ctx)
	if err == nil && o.erase {
		err = checkErase(meant)
	} else if err == nil {
		err = o.checkKeepsErase(meant)
	}
	if err != nil {
		return "", err
	}
	if !o.erase && orderedErase(meant) != "" {
		o.cmd.PrintErrf("Host %s does not count as erased. What has begun of its erase goes on, so look at the server.\n", meant.Name)
	}
	if pool := keptFor(meant); pool != "" {
		o.cmd.PrintErrf("The disks of host %s keep the data of %q. Only 'host clean', on the free Host, wipes that.\n", meant.Name, pool)
	}
	if err := o.put(question{text: o.question(meant), grave: o.erase || mayRunNode(meant)}); err != nil {
		return "", err
	}
	if err := o.cleanIfFree(ctx, h, meant); err != nil {
		return "", err
	}
	if o.force && !connected(meant) {
		o.cmd.PrintErrf("The agent of host %s is silent, so nothing on the server is cleaned.\n", meant.Name)
	}
	if err := pki.RevokeUnnamed(ctx, h, meant); err != nil {
		return "", fmt.Errorf("Host %s is not retired: %w; run the command again once that is mended", meant.Name, err)
	}
	host, err := o.order(ctx, h, meant)
	if err != nil {
		return "", err
	}
	if o.erase && host != nil {
		return o.awaitErase(ctx, h, host)
	}
	if host == nil { // no finalizer held it, so the coordinator had no turn
		if err := pki.RevokeHost(context.WithoutCancel(ctx), h, meant); err != nil {
			return "", fmt.Errorf("Host %s is deleted, but its key is not revoked: %w; apply the Host and retire it again", meant.Name, err)
		}
		if o.erase {
			return "", eraseUnseen(h)
		}
		return "retired", nil
	}
	if host = h.watch(ctx, host, o.wait, func(*v1alpha1.Host) bool { return false }); host == nil {
		return "retired", nil
	}
	return stillRetiring(host), nil
}

func stillRetiring(h *v1alpha1.Host) string {
	return fmt.Sprintf("is being retired, and the order stands (%s)", conditionMessage(h, v1alpha1.Released))
}

func conditionMessage(h *v1alpha1.Host, kind v1alpha1.ConditionType) string {
	if c := meta.FindStatusCondition(h.Status.Conditions, string(kind)); c != nil {
		return c.Message
	}
	return "the coordinator has yet to act"
}

func (o *retireOptions) question(h *v1alpha1.Host) string {
	question := "Clean host " + h.Name + ", and delete its Host?"
	if b := h.Spec.Binding; b != nil {
		question = "Drain and clean host " + h.Name + ", fail Machine " + machineName(b) + ", and delete the Host?"
	}
	if o.erase {
		question += eraseQuestion(h)
	}
	if o.force {
		question += " If its agent is silent, nothing is drained or cleaned, and you vouch that the server is off."
	}
	return question
}

// cleanIfFree stands in for the release that a Host without a binding does not get.
func (o *retireOptions) cleanIfFree(ctx context.Context, h hostClient, host *v1alpha1.Host) error {
	s, action := host.Status, v1alpha1.ActionClean
	switch {
	case host.Spec.Binding != nil, s.Offer != nil, !connected(host) && o.force, connected(host) && orderedErase(host) != "":
		return nil
	case len(s.PendingKeys) > 0:
		return fmt.Errorf("Host %s cannot be cleaned while its key waits; run 'host approve' first, or pass --force to forget the host as it is", host.Name)
	case !connected(host) && host.Spec.JournalID == "" && host.Spec.EnrollmentID != "":
		o.cmd.PrintErrf("No agent has connected since Host %s was enrolled, so nothing is cleaned.\n", host.Name)
		return nil
	case !connected(host):
		return fmt.Errorf("Host %s is not known to be clean, and its agent is silent; bring that back, or pass --force to forget the host as it is", host.Name)
	case s.KeptFor != "":
		action = v1alpha1.ActionCleanKeepingData
	}
	status, err := h.request(ctx, action, host, o.wait)
	if err == nil && status.State != v1alpha1.RequestDone {
		err = fmt.Errorf("its cleaning is %s (%s); run the command again once it has ended", status.State, status.Message)
	}
	if err != nil && !o.force {
		return fmt.Errorf("Host %s is not retired: %w", host.Name, err)
	}
	if err != nil {
		o.cmd.PrintErrf("Host %s is not clean: %s\n", host.Name, advise(o.cmd, err.Error()))
	}
	return nil
}

func connected(h *v1alpha1.Host) bool {
	return meta.IsStatusConditionTrue(h.Status.Conditions, string(v1alpha1.AgentConnected))
}

// machineName puts a team's namespace before the name.
func machineName(b *v1alpha1.Binding) string {
	return lease.Printable(path.Join(b.Machine.Namespace, b.Machine.Name))
}

// keptFor is the pool whose data stays on the server, or "".
func keptFor(h *v1alpha1.Host) string {
	if b := h.Spec.Binding; b != nil {
		return b.KeepFor
	}
	return h.Status.KeptFor
}

// order deletes the Host, and only then marks it: a mark that a cut-short command
// left behind would make an order of a later prune. It returns nil once the Host is gone.
func (o *retireOptions) order(ctx context.Context, h hostClient, meant *v1alpha1.Host) (host *v1alpha1.Host, err error) {
	var erase string
	get := h.get
	if o.erase {
		erase = eraseID(meant)
		get = func(ctx context.Context) (*v1alpha1.Host, error) { return holdForErase(ctx, h, meant, erase) }
	}
	err = retry.RetryOnConflict(conflictBackoff, func() error {
		now, err := get(ctx)
		if err == nil {
			err = sameTenant(meant, now)
		}
		if err != nil {
			return err
		}
		return h.Delete(ctx, now, client.Preconditions{ResourceVersion: &now.ResourceVersion})
	})
	if err != nil {
		return nil, err
	}
	host, err = h.edit(context.WithoutCancel(ctx), func(host *v1alpha1.Host) error {
		if host.UID != meant.UID {
			return noSuchHost{h.key}
		}
		if err := o.checkKeepsErase(host); err != nil { // one may have been ordered meanwhile
			return err
		}
		mode := v1alpha1.DeletionRetire
		if d := host.Spec.Deletion; o.force || d != nil && d.HostUID == host.UID && d.Mode == v1alpha1.DeletionForce {
			mode = v1alpha1.DeletionForce
		}
		host.Spec.Deletion = &v1alpha1.Deletion{Mode: mode, HostUID: host.UID, EraseID: erase}
		host.Spec.Revise()
		return nil
	})
	if errors.As(err, &noSuchHost{}) || err == nil && !controllerutil.ContainsFinalizer(host, v1alpha1.HostFinalizer) {
		return nil, nil
	}
	return host, err
}
