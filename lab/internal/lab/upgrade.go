package lab

import (
	"context"
	"path/filepath"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/tools"
)

// MainReleased is Main for tests that call NewReleased, on a cluster that has
// the released CRDs. Body returns the exit status.
func MainReleased(body func(*cluster.Cluster) int) {
	build := func() error {
		_, err := tools.Released(context.Background())
		return err
	}
	mainOn(cluster.StartReleased, build, body)
}

// NewReleased is New with the released commit's RBAC, coordinator and agents.
func NewReleased(t T, c *cluster.Cluster, namespace string, options ...Option) *Lab {
	t.Helper()
	tree, err := tools.Released(t.Context())
	if err != nil {
		t.Fatalf("%v", err)
	}
	return New(t, c, namespace, append(options, ProgramsIn(filepath.Join(tree, "bin")), func(s *settings) {
		s.tree, s.hostSuffix = tree, "-"+namespace
	})...)
}

// packaged returns a path under packaging, of the release that the coordinator is from.
func (l *Lab) packaged(path ...string) string {
	l.t.Helper()
	tree := l.settings.tree
	if tree == "" {
		tree = l.checkout()
	}
	return filepath.Join(tree, "packaging", filepath.Join(path...))
}

func (l *Lab) checkout() string {
	l.t.Helper()
	root, err := tools.Checkout()
	l.Must(err)
	return root
}

// UpgradeCRDs applies the checkout's CRDs, for all labs of the cluster. The API
// server takes a moment to serve them.
func (l *Lab) UpgradeCRDs() {
	l.t.Helper()
	if result := l.Kubectl("apply", "--filename="+filepath.Join(l.checkout(), "packaging", "crds")); result.ExitCode != 0 {
		l.t.Fatalf("apply the CRDs: %+v", result)
	}
}

// UpgradeCoordinator applies the checkout's RBAC, and replaces the coordinator
// as its Deployment would: with an empty etcd. Commands are then the checkout's too.
func (l *Lab) UpgradeCoordinator() {
	l.t.Helper()
	l.settings.tree = ""
	delete(l.settings.programs, tools.Coordinator.Name)
	l.Coordinator.Stop()
	l.upgradeRBAC()
	l.Coordinator.spec.Path = l.program(tools.Coordinator)
	l.Coordinator.Replace()
}

func (l *Lab) upgradeRBAC() {
	l.t.Helper()
	var granted []authorizationv1.ResourceAttributes
	for _, object := range l.shippedObjects() {
		if object.GroupVersionKind().Group != rbacv1.GroupName {
			continue
		}
		var role rbacv1.Role // a ClusterRole has the same rules, and a binding none
		l.Must(runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &role))
		if strings.HasPrefix(role.Name, serviceAccount) { // any other is for another program
			granted = append(granted, callsOf(role)...)
		}
		l.Must(l.Cluster.Client.Apply(l.t.Context(), client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("lab"), client.ForceOwnership))
	}
	for _, call := range granted {
		l.waitAllowed(l.userName(), call)
	}
}

// callsOf lists a call for each verb and resource of a role.
func callsOf(role rbacv1.Role) (calls []authorizationv1.ResourceAttributes) {
	for _, rule := range role.Rules {
		call := authorizationv1.ResourceAttributes{Namespace: role.Namespace}
		if len(rule.ResourceNames) > 0 {
			call.Name = rule.ResourceNames[0]
		}
		for _, resource := range rule.Resources {
			for _, verb := range rule.Verbs {
				call.Group, call.Resource, call.Verb = rule.APIGroups[0], resource, verb
				calls = append(calls, call)
			}
		}
	}
	return calls
}

// UpgradeAgent restarts the host's agent as the checkout's, as its package would.
func (h *Host) UpgradeAgent() {
	h.lab.t.Helper()
	path, err := tools.Agent.Path()
	h.lab.Must(err)
	h.Agent.Stop()
	h.Agent.spec.Path = path
	h.Agent.Start()
}
