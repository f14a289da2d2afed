package controller

import (
	"cmp"
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infra "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/lifecycle"
	"github.com/hostlease/hostlease/coordinator/internal/machineapi"
	"github.com/hostlease/hostlease/coordinator/internal/reconcile"
	"github.com/hostlease/hostlease/coordinator/internal/store"
)

const byUID store.Index = "uid"

type remediationStore = store.Store[infra.HostleaseRemediation, *infra.HostleaseRemediation]

func newRemediationStore(c client.WithWatch, namespace string) *remediationStore {
	return store.New(store.Config[*infra.HostleaseRemediation]{
		Client: c, Namespace: namespace, List: &infra.HostleaseRemediationList{},
		Indexes: map[store.Index]func(*infra.HostleaseRemediation) string{
			byTargetNode: targetNode,
			byUID:        func(o *infra.HostleaseRemediation) string { return string(o.UID) },
		},
	})
}

// remediationWatch is optional: Machines are served without that CRD.
func (c *namespace) remediationWatch() machineapi.Watch {
	return machineapi.Watch{
		Kinds: []schema.GroupKind{infra.GroupVersion.WithKind("HostleaseRemediation").GroupKind()}, Optional: true,
		Start: func(ctx context.Context) error {
			return c.remediations.Start(ctx, store.Both(c.remediationChanged))
		},
	}
}

func (c *namespace) remediationChanged(o *infra.HostleaseRemediation) {
	var machines []*binding.Machine
	if name := targetNode(o); name == "" {
		machines = c.machinesNamed(o.Name)
	} else if n := c.nodes.Get(name); n != nil && c.isOwn() {
		c.nodeChanged(n)
	}
	for _, m := range machines {
		c.machineChanged(m)
	}
	if len(machines) == 0 || unreadable(o) != nil || timedOut(o) {
		c.republish()
	}
}

func (c *namespace) machinesNamed(name string) (out []*binding.Machine) {
	for _, a := range c.adapters {
		out = append(out, a.Named(name)...)
	}
	return out
}

// remediationsIO implements [reconcile.Remediations].
type remediationsIO struct{ *Controller }

// requests returns the objects that ask for the Machine's host, and are not an
// earlier Machine's. The first is the one to serve.
func (c *namespace) requests(f *lifecycle.Facts) []*infra.HostleaseRemediation {
	m := f.Tenant()
	if m == nil {
		return nil
	}
	all := c.nodeRemediations(f)
	if o := c.remediations.Get(m.Known().Name); o != nil && targetNode(o) == "" {
		all = append(all, o)
	}
	// What led to the one under way may be out of sight, as a Node is while its cluster is.
	all = append(slices.DeleteFunc(all, func(o *infra.HostleaseRemediation) bool { return underWay(f, o) }), c.remediations.Find(byUID, sourceOf(f.Host))...)
	all = slices.DeleteFunc(all, func(o *infra.HostleaseRemediation) bool {
		return o.DeletionTimestamp != nil || unreadable(o) != nil || timedOut(o) || o.CreationTimestamp.Time.Before(m.Created)
	})
	rank := func(o *infra.HostleaseRemediation) int {
		switch {
		case underWay(f, o):
			return 0
		case !outdated(o):
			return 1
		}
		return 2
	}
	slices.SortStableFunc(all, func(a, b *infra.HostleaseRemediation) int { return cmp.Compare(rank(a), rank(b)) })
	return all
}

func underWay(f *lifecycle.Facts, o *infra.HostleaseRemediation) bool {
	return sourceOf(f.Host) == string(o.UID)
}

// sourceOf identifies the request behind the remediation of h's binding, or is "".
func sourceOf(h *v1alpha1.Host) string {
	if h == nil || h.Spec.Remediation == nil || h.Spec.Binding == nil || h.Spec.Remediation.BindingID != h.Spec.Binding.ID {
		return ""
	}
	return h.Spec.Remediation.Source
}

// outdated says that it comes from a backup, or that another has had its turn since it was made.
func outdated(o *infra.HostleaseRemediation) bool {
	stamp := o.Annotations[v1alpha1.AdoptedUIDAnnotation]
	return stamp != "" && stamp != string(o.UID) || metav1.HasAnnotation(o.ObjectMeta, v1alpha1.WaitedForAnnotation)
}

func (r remediationsIO) Asked(f *lifecycle.Facts) *binding.RemediationRequest {
	c := r.namespace(machineNamespace(f))
	if c == nil {
		return nil
	}
	all := c.requests(f)
	if len(all) == 0 {
		return nil
	}
	o := all[0]
	return &binding.RemediationRequest{ID: string(o.UID), Tries: o.Spec.Tries, Timeout: time.Duration(o.Spec.TimeoutSeconds) * time.Second, Old: outdated(o)}
}

// Read also looks for what the cache lacks, in case the watch has yet to start.
func (r remediationsIO) Read(ctx context.Context, f *lifecycle.Facts) error {
	m, c := f.Tenant(), r.namespace(machineNamespace(f))
	if m == nil {
		return nil
	}
	if c == nil {
		return reconcile.ErrNotListed
	}
	_, err := c.remediations.Read(ctx, m.Known().Name)
	for _, o := range c.requests(f) {
		if err == nil && o.Name != m.Known().Name {
			_, err = c.remediations.Read(ctx, o.Name)
		}
	}
	if source := sourceOf(f.Host); err == nil && source != "" && source != binding.AnnotationSource && len(c.remediations.Find(byUID, source)) == 0 {
		_, err = c.remediations.ReadUID(ctx, types.UID(source))
	}
	return err
}

// SetStatus also stamps the object, so that a restored copy is known for one.
func (r remediationsIO) SetStatus(ctx context.Context, f *lifecycle.Facts, s binding.RemediationStatus) error {
	c := r.namespace(machineNamespace(f))
	if c == nil {
		return reconcile.ErrNotListed
	}
	all := c.requests(f)
	if len(all) == 0 || f.Remediation.ID != string(all[0].UID) {
		return nil
	}
	o := all[0]
	for _, other := range all[1:] {
		if err := c.putBehind(ctx, f, other, o); err != nil {
			return err
		}
	}
	o, err := c.setRemediationStatus(ctx, o, s)
	if err == nil && o.Annotations[v1alpha1.AdoptedUIDAnnotation] == "" {
		err = c.remediations.Annotate(ctx, o, map[string]string{v1alpha1.AdoptedUIDAnnotation: string(o.UID)})
	}
	return err
}

// putBehind keeps two health checks that saw one failure from causing two power cycles.
func (c *namespace) putBehind(ctx context.Context, f *lifecycle.Facts, o, first *infra.HostleaseRemediation) error {
	why := "HostleaseRemediation " + first.Name + " asks for the same host, and comes first"
	o, err := c.setRemediationStatus(ctx, o, binding.RemediationStatus{Phase: binding.RemediationIgnored, Message: why})
	if err != nil || !underWay(f, first) || outdated(o) {
		return err
	}
	return c.remediations.Annotate(ctx, o, map[string]string{v1alpha1.WaitedForAnnotation: first.Name})
}

func (c *namespace) setRemediationStatus(ctx context.Context, o *infra.HostleaseRemediation, s binding.RemediationStatus) (*infra.HostleaseRemediation, error) {
	return c.remediations.PatchStatus(ctx, o, func(o *infra.HostleaseRemediation) {
		o.Status.Phase, o.Status.Try, o.Status.Message = s.Phase, s.Try, s.Message
		setFailed(o)
	})
}

func unreadable(o *infra.HostleaseRemediation) *binding.Condition {
	return binding.UnreadOf("HostleaseRemediation."+infra.GroupVersion.Group, o).Condition()
}

// answerUnmatchedRemediations tells those that no Machine's pass will come to.
func (c *namespace) answerUnmatchedRemediations(ctx context.Context) error {
	return c.remediations.Each(ctx, func(ctx context.Context, o *infra.HostleaseRemediation) error {
		why := c.whyUnmatched(o)
		if why == "" {
			return nil
		}
		_, err := c.setRemediationStatus(ctx, o, binding.RemediationStatus{Phase: binding.RemediationIgnored, Message: why})
		return err
	})
}

// whyUnmatched is "" if the status is a pass's to write, or is final.
func (c *namespace) whyUnmatched(o *infra.HostleaseRemediation) string {
	switch unread := unreadable(o); {
	case unread != nil:
		return unread.Message
	case timedOut(o) && gaveUp(o):
		return ""
	case timedOut(o):
		return "Its NodeHealthCheck has timed it out"
	case slices.ContainsFunc(c.loop.HeldBy(c.name), func(h *v1alpha1.Host) bool { return sourceOf(h) == string(o.UID) }):
		return ""
	case targetNode(o) != "" && !c.isOwn():
		return "Only one in the coordinator's namespace can name a Node. Name the object after its Machine"
	case targetNode(o) != "":
		return c.whyNoHostRuns(o)
	case len(c.machinesNamed(o.Name)) == 0 && !c.clusterAPI.OfAnotherFleet(o.Name):
		return "No Machine of Hostlease has this name. Name the object after its Machine"
	}
	return ""
}
