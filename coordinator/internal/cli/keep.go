package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/hostlease/hostlease/coordinator/api/lenient"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

const keepTimeout = time.Minute

func newKeep(target *Cluster) *cobra.Command {
	b := batch{act: keep}
	cmd := b.command(target, "keep", "Take back the deletion of Hosts that wait for their Machines")
	cmd.Long = cmd.Short + `.

Kubernetes cannot undo a deletion, so each Host is made anew, as it was. Nothing
changes on its server. Put its manifest back first, or GitOps prunes it again.
A free Host is gone at once: apply it again, and run 'host approve'.`
	all := cmd.Flags().Bool("all", false, "keep every Host that is being deleted, and not retired")
	cmd.MarkFlagsMutuallyExclusive("all", "selector")
	cmd.Args = func(cmd *cobra.Command, names []string) error {
		if *all {
			b.choose = keepable
			return cobra.NoArgs(cmd, names)
		}
		return b.checkArgs(cmd, names)
	}
	return cmd
}

func keepable(cmd *cobra.Command, c apiClient, _ []string) (names []string, _ error) {
	hosts, err := c.hosts(cmd.Context())
	for _, host := range hosts {
		if host.DeletionTimestamp != nil && !retiring(&host) {
			names = append(names, host.Name)
		}
	}
	if err == nil && len(names) == 0 {
		cmd.PrintErrf("No Host in namespace %s is being deleted.\n", c.namespace)
	}
	return names, err
}

func keep(ctx context.Context, h hostClient) (string, error) {
	host, err := h.get(ctx)
	switch {
	case err != nil:
		return "", err
	case host.DeletionTimestamp == nil:
		return "is not being deleted", nil
	case lenient.ReportOf(host).Problem != "":
		return "", fmt.Errorf("Host %s cannot be copied, because %s; mend that first", host.Name, lenient.ReportOf(host).Problem)
	}
	// A dry run meets the permissions and the admission rules before it meets the name.
	if err := h.Create(ctx, undeleted(host), client.DryRunAll); client.IgnoreAlreadyExists(err) != nil {
		return "", fmt.Errorf("Host %s could not be made anew, so it is left as it is: %w", host.Name, err)
	}
	// From here on an interrupt would lose the Host.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), keepTimeout)
	defer cancel()
	host, err = h.edit(ctx, func(host *v1alpha1.Host) error {
		others := slices.DeleteFunc(slices.Clone(host.Finalizers), func(f string) bool { return f == v1alpha1.HostFinalizer || f == metav1.FinalizerDeleteDependents })
		switch {
		case host.DeletionTimestamp == nil:
			return fmt.Errorf("Host %s has just been made anew; look at it", host.Name)
		case retiring(host):
			return fmt.Errorf("Host %s is being retired, which cannot be taken back; once it is gone, enrol it again", host.Name)
		case len(others) > 0:
			return fmt.Errorf("Host %s is also held by the finalizer %s; have its owner remove that first", host.Name, strings.Join(others, ", "))
		}
		host.Finalizers = nil
		return nil
	})
	if err != nil {
		return "", err
	}
	kept := undeleted(host)
	if err := retry.OnError(conflictBackoff, func(error) bool { return ctx.Err() == nil }, func() error { return h.recreate(ctx, kept.DeepCopy()) }); err != nil {
		manifest, _ := yaml.Marshal(kept) // it was just decoded
		return "", fmt.Errorf("Host %s is gone and could not be made anew: %w; its server is untouched. Create this:\n%s", host.Name, err, manifest)
	}
	return "kept", nil
}

// undeleted returns the Host without its deletion, and without an owner that may be why it was deleted.
func undeleted(old *v1alpha1.Host) *v1alpha1.Host {
	host := &v1alpha1.Host{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: old.Namespace, Name: old.Name, Labels: old.Labels, Annotations: old.Annotations, Finalizers: []string{v1alpha1.HostFinalizer},
		},
		Spec: old.Spec,
	}
	host.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("Host"))
	// The status knows whether a request has run, and does not come along.
	host.Spec.Deletion, host.Spec.Request = nil, nil
	return host.DeepCopy()
}

// recreate fills in a blank Host that GitOps has made in the meantime.
func (h hostClient) recreate(ctx context.Context, kept *v1alpha1.Host) error {
	if err := h.Create(ctx, kept); !apierrors.IsAlreadyExists(err) {
		return err
	}
	_, err := h.edit(ctx, func(host *v1alpha1.Host) error {
		switch mine, theirs := kept.Spec, host.Spec; {
		case theirs.Binding == nil && theirs.EnrollmentID == "" && theirs.JournalID == "":
			mine.Cordoned, mine.Fencer, mine.IgnoreBMCHealth = mine.Cordoned || theirs.Cordoned, mine.Fencer || theirs.Fencer, theirs.IgnoreBMCHealth
			mine.BMC = cmp.Or(theirs.BMC, mine.BMC)
			mine.Revision = max(mine.Revision, theirs.Revision)
			host.Spec = mine
			host.Spec.Revise()
		case theirs.EnrollmentID != mine.EnrollmentID: // with the same one, its agent and its Machine give it the binding back
			return errors.New("another Host of that name has been enrolled meanwhile")
		}
		return nil
	})
	return err
}

func retiring(h *v1alpha1.Host) bool { return (&binding.HostFacts{Host: h}).Retiring() }
