package lab

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/lab/internal/proxy"
)

const (
	serviceAccount = "hostlease-coordinator"
	teamsRole      = "hostlease-coordinator-teams"
)

// createIdentity applies the shipped ServiceAccount and RBAC to the lab's
// namespace, and returns a config that acts as that account.
func (l *Lab) createIdentity() *rest.Config {
	l.t.Helper()
	for _, object := range l.shippedObjects() {
		if object.GetKind() != rbacv1.ServiceAccountKind && object.GroupVersionKind().Group != rbacv1.GroupName {
			continue
		}
		l.Create(object)
	}
	l.waitAllowed(l.userName(), authorizationv1.ResourceAttributes{Verb: "list", Resource: "secrets", Namespace: l.Namespace})
	l.waitAllowed(l.userName(), authorizationv1.ResourceAttributes{Verb: "list", Resource: "nodes"})
	if l.settings.serveTeams {
		l.waitAllowed(l.userName(), authorizationv1.ResourceAttributes{Verb: "list", Resource: "secrets"})
	}

	config := rest.CopyConfig(l.Cluster.Config)
	config.Impersonate.UserName = l.userName()
	return config
}

func (l *Lab) userName() string { return "system:serviceaccount:" + l.Namespace + ":" + serviceAccount }

// KeepIdentity lets the coordinator's rights outlast the deletion
// of the namespace, like those of one that runs elsewhere.
func (l *Lab) KeepIdentity() {
	l.t.Helper()
	const finalizer = "lab.hostlease.io/keep"
	Edit(l, serviceAccount, func(o *rbacv1.Role) { o.Finalizers = []string{finalizer} })
	Edit(l, serviceAccount, func(o *rbacv1.RoleBinding) { o.Finalizers = []string{finalizer} })
}

// Refused selects the calls that the API server refused, but for the one by which
// a coordinator learns that it may not serve teams.
func (l *Lab) Refused(call proxy.Call) bool {
	probe := call.Verb == proxy.List && call.Resource == proxy.Hosts && call.Namespace == ""
	return call.Denied() && (l.settings.serveTeams || !probe)
}

// deletedByTest is false for no name.
func (l *Lab) deletedByTest(name string, object client.Object) bool {
	// The test's context has ended by now.
	err := l.Cluster.Client.Get(context.Background(), client.ObjectKey{Namespace: l.Namespace, Name: name}, object)
	return name != "" && (err != nil || object.GetDeletionTimestamp() != nil)
}

// checkPermissions fails a test in which the shipped RBAC refused a call,
// unless the test deleted the RoleBinding, its namespace or that of the call, or restarted the API server.
func (l *Lab) checkPermissions() {
	l.t.Helper()
	denied := sets.New[string]()
	for _, c := range l.coordinators {
		for _, call := range c.Proxy.Calls() {
			if l.Refused(call) && !l.deletedByTest(call.Namespace, &corev1.Namespace{}) {
				denied.Insert(call.Kind())
			}
		}
	}
	if len(denied) == 0 || l.Cluster.Restarted() || l.deletedByTest(serviceAccount, &rbacv1.RoleBinding{}) || l.deletedByTest(l.Namespace, &corev1.Namespace{}) {
		return
	}
	l.t.Errorf("the coordinator was refused %q; allow that in packaging/manifests/coordinator.yaml", sets.List(denied))
}

// shippedObjects reads the coordinator's manifest, moved to the lab's namespace.
func (l *Lab) shippedObjects() []*unstructured.Unstructured {
	l.t.Helper()
	text, err := os.ReadFile(l.packaged("manifests", "coordinator.yaml"))
	l.Must(err)
	moved := strings.ReplaceAll(string(text), "namespace: hostlease", "namespace: "+l.Namespace)
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(moved))
	var objects []*unstructured.Unstructured
	for {
		object := &unstructured.Unstructured{}
		err := decoder.Decode(object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		l.Must(err)
		if object.GetName() == teamsRole && !l.settings.serveTeams {
			continue
		}
		// Labs share a cluster, so each has its own copy of what has no namespace.
		if slices.Contains([]string{"ClusterRole", "ClusterRoleBinding"}, object.GetKind()) {
			object.SetName(object.GetName() + "-" + l.Namespace)
			if role, ok := object.Object["roleRef"].(map[string]any); ok {
				role["name"] = role["name"].(string) + "-" + l.Namespace
			}
		}
		objects = append(objects, object)
	}
}

// waitAllowed polls, because the API server's cache of roles offers nothing to watch.
func (l *Lab) waitAllowed(user string, call authorizationv1.ResourceAttributes) {
	l.t.Helper()
	err := wait.PollUntilContextTimeout(l.t.Context(), 25*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: user, ResourceAttributes: &call,
		}}
		err := l.Cluster.Client.Create(ctx, review)
		return review.Status.Allowed, err
	})
	if err != nil {
		l.t.Fatalf("%s may not %s %s: %v; check packaging/manifests/coordinator.yaml", user, call.Verb, call.Resource, err)
	}
}
