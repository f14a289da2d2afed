package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

// checkErase refuses what is bound to fail, while the Host can still stay.
func checkErase(h *v1alpha1.Host) error {
	var why string
	switch {
	case !connected(h):
		why = "its agent is silent; bring that back"
	case (&binding.HostFacts{Host: h}).Forced():
		why = "it is being retired with --force; erase the server by other means"
	case len(h.Status.Erasure.SystemDisks) == 0:
		why = "its agent names no system disk; set image.disk in agent.yaml and restart the agent, or upgrade the agent and the coordinator if it is set"
	case keptFor(h) != "":
		why = fmt.Sprintf("it keeps the data of %q; once the Host is free, wipe that with 'host clean'", keptFor(h))
	default:
		return nil
	}
	return fmt.Errorf("refused: Host %s cannot be erased, because %s", h.Name, why)
}

func eraseQuestion(h *v1alpha1.Host) string {
	disks := slices.Concat(h.Status.Cleaning.WipeDisks, h.Status.Erasure.SystemDisks)
	return " All on " + lease.Printable(strings.Join(disks, ", ")) + " is then erased for good, the system too, and the server is powered off." + fencerWarning(h)
}

func orderedErase(h *v1alpha1.Host) string { return (&binding.HostFacts{Host: h}).OrderedErase() }

// checkKeepsErase refuses to drop an erase unasked: the Host is the only record that it is unfinished.
func (o *retireOptions) checkKeepsErase(h *v1alpha1.Host) error {
	if o.erase || o.abandonErase || orderedErase(h) == "" {
		return nil
	}
	return fmt.Errorf("refused: the erase of Host %s has not ended, so its disks may still hold data (%s); "+
		"pass --erase to go on with it, or --abandon-erase to let the Host go without it", h.Name, conditionMessage(h, v1alpha1.Released))
}

// eraseID is new, unless an erase is under way: that would start again.
func eraseID(h *v1alpha1.Host) string {
	if id := orderedErase(h); id != "" && released(h, v1alpha1.ReasonEraseFailed) == nil {
		return id
	}
	return uuid.NewString()
}

// released returns that condition if it has the reason.
func released(h *v1alpha1.Host, reason v1alpha1.Reason) *metav1.Condition {
	if c := meta.FindStatusCondition(h.Status.Conditions, string(v1alpha1.Released)); c != nil && c.Reason == string(reason) {
		return c
	}
	return nil
}

// holdForErase keeps a Host from going between its deletion and the order. It orders nothing.
func holdForErase(ctx context.Context, h hostClient, meant *v1alpha1.Host, id string) (*v1alpha1.Host, error) {
	return h.edit(ctx, func(host *v1alpha1.Host) error {
		if err := sameTenant(meant, host); err != nil || host.DeletionTimestamp != nil {
			return err
		}
		controllerutil.AddFinalizer(host, v1alpha1.HostFinalizer)
		host.Spec.Deletion = &v1alpha1.Deletion{Mode: v1alpha1.DeletionWait, HostUID: host.UID, EraseID: id}
		host.Spec.Revise()
		return nil
	})
}

// awaitErase passes over the failure of an earlier order, which the Host shows until the coordinator has acted.
func (o *retireOptions) awaitErase(ctx context.Context, h hostClient, host *v1alpha1.Host) (string, error) {
	var begun, failed *metav1.Condition
	id := host.Spec.Deletion.EraseID
	host = h.watch(ctx, host, o.wait, func(seen *v1alpha1.Host) bool {
		begun = released(seen, v1alpha1.ReasonErasingSystem)
		if c := released(seen, v1alpha1.ReasonEraseFailed); c != nil && strings.Contains(c.Message, id) {
			failed = c
		}
		return failed != nil
	})
	switch {
	case failed != nil:
		return "", fmt.Errorf("Host %s is not retired. %s", h.key.Name, failed.Message)
	case host != nil:
		return stillRetiring(host), nil
	case begun != nil:
		return "retired. " + begun.Message, nil
	}
	return "", eraseUnseen(h)
}

func eraseUnseen(h hostClient) error {
	return fmt.Errorf("Host %s is gone, and was not seen to start its erase; see 'kubectl -n %s get events', and look at the server", h.key.Name, h.key.Namespace)
}
