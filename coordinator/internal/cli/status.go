package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"github.com/spf13/cobra"
	"golang.org/x/term"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infra "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/kube"
	"github.com/hostlease/hostlease/coordinator/internal/overview"
	"github.com/hostlease/hostlease/coordinator/internal/store"
)

// renewalWait is more than two of the leader's renewals.
const renewalWait = 5 * time.Second

func newStatus(target *Cluster) *cobra.Command {
	var output outputFlag
	cmd := &cobra.Command{
		Use: "status", Short: "Show on one screen what needs a person",
		Long: `Count the Hosts by phase and agent version. Then show what needs a person, by cause,
with the remedy for the object that has waited longest. -o json has every object.

The exit status is 0 whatever it shows.`,
		Example: "  hostlease-coordinator status --namespace fleet",
		Args:    cobra.NoArgs,
		RunE: target.run(func(cmd *cobra.Command, c apiClient, _ []string) error {
			fleet, err := readFleet(cmd, c)
			if err != nil {
				return err
			}
			report := overview.Of(fleet, func(message string) string { return advise(cmd, message) })
			if output.json {
				return writeJSON(cmd.OutOrStdout(), report)
			}
			return report.Write(cmd.OutOrStdout(), screenSize())
		}),
	}
	output.addTo(cmd, "text")
	return cmd
}

func screenSize() overview.Screen {
	if columns, rows, err := term.GetSize(int(os.Stdout.Fd())); err == nil && columns > 0 && rows > 0 {
		return overview.Screen{Columns: columns, Rows: rows}
	}
	return overview.Screen{Columns: 120, Rows: 40}
}

func readFleet(cmd *cobra.Command, c apiClient) (f overview.Fleet, err error) {
	if f.Hosts, err = c.hosts(cmd.Context()); store.Absent(err) {
		return f, errors.New("this cluster has no Hostlease; see 'kubectl config get-contexts', and pass --context")
	} else if err != nil {
		return f, err
	}
	f.Namespace, f.Coordinator = c.namespace, c.coordinatorState(cmd.Context())
	if len(f.Hosts) == 0 && f.Coordinator == overview.Unknown {
		return f, c.noHosts()
	}
	for _, read := range []func(context.Context) ([]overview.Object, error){c.openShiftMachines, c.hostleaseMachines, c.hostGrants} {
		objects, err := read(cmd.Context())
		if apierrors.IsForbidden(err) {
			f.Unread = append(f.Unread, err.Error())
		} else if err != nil && !store.Absent(err) {
			return f, err
		}
		f.Others = append(f.Others, objects...)
	}
	f.Now = time.Now()
	return f, nil
}

// coordinatorState goes by the leader's Lease.
func (c apiClient) coordinatorState(ctx context.Context) overview.CoordinatorState {
	read := func(ctx context.Context) (coordinationv1.LeaseSpec, error) {
		var held coordinationv1.Lease
		err := c.Get(ctx, client.ObjectKey{Namespace: c.namespace, Name: kube.ElectionLease}, &held)
		return held.Spec, err
	}
	first, err := read(ctx)
	switch {
	case err != nil:
		return overview.Unknown
	case ptr.Deref(first.HolderIdentity, "") == "" || first.RenewTime == nil:
		return overview.NotRunning
	case time.Since(first.RenewTime.Time).Abs() < time.Duration(ptr.Deref(first.LeaseDurationSeconds, 0))*time.Second:
		return overview.Running
	}
	// This machine's clock may be wrong, so look for a renewal.
	if wait.PollUntilContextTimeout(ctx, time.Second/2, renewalWait, false, func(ctx context.Context) (bool, error) {
		now, err := read(ctx)
		return !now.RenewTime.Equal(first.RenewTime), err
	}) != nil {
		return overview.NotRunning
	}
	return overview.Running
}

func (c apiClient) openShiftMachines(ctx context.Context) (objects []overview.Object, _ error) {
	var list machinev1.MachineList
	err := c.List(ctx, &list, client.InNamespace(c.namespace))
	for _, m := range list.Items {
		o := overview.Object{Kind: overview.Machine, ObjectMeta: m.ObjectMeta}
		for _, s := range m.Status.Conditions {
			o.Conditions = append(o.Conditions, metav1.Condition{
				Type: string(s.Type), Status: metav1.ConditionStatus(s.Status), Reason: s.Reason, Message: s.Message, LastTransitionTime: s.LastTransitionTime,
			})
		}
		objects = append(objects, o)
	}
	return objects, err
}

// hostleaseMachines returns those that have or want one of the Hosts. With an error, it may return some.
func (c apiClient) hostleaseMachines(ctx context.Context) (objects []overview.Object, _ error) {
	var list infra.HostleaseMachineList
	err := c.List(ctx, &list)
	if apierrors.IsForbidden(err) {
		err = cmp.Or(c.List(ctx, &list, client.InNamespace(c.namespace)), err)
	}
	for _, m := range list.Items {
		fleet := m.Annotations[v1alpha1.HostNamespaceAnnotation]
		provisioned := meta.FindStatusCondition(m.Status.Conditions, string(v1alpha1.Provisioned))
		ofNoFleet := fleet == "" && provisioned != nil && provisioned.Reason == string(v1alpha1.ReasonNotGranted)
		if cmp.Or(fleet, m.Namespace) == c.namespace || ofNoFleet {
			objects = append(objects, overview.Object{Kind: overview.HostleaseMachine, ObjectMeta: m.ObjectMeta, Conditions: m.Status.Conditions})
		}
	}
	return objects, err
}

func (c apiClient) hostGrants(ctx context.Context) (objects []overview.Object, _ error) {
	var list v1alpha1.HostGrantList
	err := c.List(ctx, &list, client.InNamespace(c.namespace))
	for _, g := range list.Items {
		objects = append(objects, overview.Object{Kind: overview.HostGrant, ObjectMeta: g.ObjectMeta, Conditions: g.Status.Conditions})
	}
	return objects, err
}
