package lab

import (
	"path/filepath"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/cluster"
)

// adminRoles are the parts of Kubernetes' role admin. The lab runs no controller that would aggregate them.
var adminRoles = []string{"system:aggregate-to-admin", "system:aggregate-to-edit", "system:aggregate-to-view"}

// ServeTeams puts the lab under Cluster API, and lets its coordinators serve other
// namespaces. No other lab may use its cluster, so tests call StartWithTeams.
func ServeTeams(s *settings) { s.serveTeams, s.api = true, cluster.ClusterAPI }

// Team is another namespace that a Lab's coordinators serve. Its Lab makes Machines
// and pools there, through an account with the rights of that namespace's admin.
// Hosts and coordinators are for the Lab that added it.
type Team struct {
	*Lab
	fleet *Lab
}

// AddTeam creates a namespace with an account. It has no grant and no Cluster yet.
func (l *Lab) AddTeam(namespace string) *Team {
	l.t.Helper()
	if !l.settings.serveTeams {
		l.t.Fatalf("the coordinator may not serve %s; use StartWithTeams, or give the option ServeTeams", namespace)
	}
	team := &Team{fleet: l, Lab: &Lab{site: l.site, Workload: l.Workload, Namespace: namespace}}
	team.api = clusterAPI{team.Lab}
	l.mu.Lock()
	l.teams[namespace] = team
	l.mu.Unlock()
	l.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})
	team.createAccount()
	return team
}

func (t *Team) createAccount() {
	t.t.Helper()
	const clusterAPIRole = "cluster-api"
	user := "admin-of-" + t.Namespace
	bind := func(kind, role string) {
		t.fleet.Create(&rbacv1.RoleBinding{
			ObjectMeta: t.Meta(role),
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: role},
			Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: user}},
		})
	}
	for _, role := range adminRoles {
		bind("ClusterRole", role)
	}
	t.fleet.Create(&rbacv1.Role{ObjectMeta: t.Meta(clusterAPIRole), Rules: []rbacv1.PolicyRule{{
		APIGroups: []string{clusterv1.GroupVersion.Group, bootstrapv1.GroupVersion.Group, controlplanev1.GroupVersion.Group, infrav1.GroupVersion.Group},
		Resources: []string{rbacv1.ResourceAll}, Verbs: []string{rbacv1.VerbAll},
	}}})
	bind("Role", clusterAPIRole)
	t.waitAllowed(user, authorizationv1.ResourceAttributes{Verb: "create", Group: clusterv1.GroupVersion.Group, Resource: "machines", Namespace: t.Namespace})

	config := rest.CopyConfig(t.Cluster.Config)
	config.Impersonate.UserName = user
	var err error
	t.client, err = client.New(config, client.Options{Scheme: t.Cluster.Client.Scheme(), Mapper: t.Cluster.Client.RESTMapper()})
	t.Must(err)

	file, err := clientcmd.LoadFromFile(t.Cluster.Kubeconfig)
	t.Must(err)
	for _, info := range file.AuthInfos {
		info.Impersonate = user
	}
	t.kubeconfig = filepath.Join(t.Dir, user+".kubeconfig")
	t.Must(clientcmd.WriteToFile(*file, t.kubeconfig))
}

// Client acts as the team's account.
func (t *Team) Client() client.Client { return t.client }

// Grant has the fleet's operator create a HostGrant for the team, with the team's name.
func (t *Team) Grant(spec v1alpha1.HostGrantSpec) {
	t.t.Helper()
	spec.Namespace = t.Namespace
	t.fleet.Create(&v1alpha1.HostGrant{ObjectMeta: t.fleet.Meta(t.Namespace), Spec: spec})
}

// CreateCluster describes the team's Workload as a Cluster. It does not wait: WaitCluster needs a grant.
func (t *Team) CreateCluster() {
	t.t.Helper()
	clusterAPI{t.Lab}.createExternalCluster()
}

// StartWorkload gives the team an API server of its own for its Nodes. Call it before CreateCluster.
func (t *Team) StartWorkload() {
	t.t.Helper()
	t.Workload = startAnother(t.t, t.Cluster)
	t.watch(&corev1.Node{})
}
