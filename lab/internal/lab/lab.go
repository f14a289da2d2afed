// Package lab runs Hostlease on real components, for tests, the demo and the
// benchmarks.
//
// A Lab is one namespace of a cluster, with its own coordinators, leases
// and hosts. Its methods wait on events and fail the test
// themselves, so call them from the test's goroutine. When the test ends, the
// Lab checks that no promise was broken and that no program crashed or raced.
package lab

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fsnotify/fsnotify"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/process"
	"github.com/hostlease/hostlease/lab/internal/proxy"
	"github.com/hostlease/hostlease/lab/internal/tools"
)

// T is the part of testing.T that a Lab needs.
type T interface {
	Helper()
	Context() context.Context
	Cleanup(func())
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Failed() bool
}

// Lab is a namespace with all that serves it.
type Lab struct {
	*site
	Workload  *cluster.Cluster // has the Nodes; Cluster itself, unless the option OwnWorkload is given
	Namespace string

	api machineAPI
	// client and kubeconfig are an administrator's, or a Team's own account.
	client     client.Client
	kubeconfig string
}

// site is what a Lab shares with its Teams.
type site struct {
	Cluster     *cluster.Cluster
	Dir         string       // logs and the hosts' files
	Etcd        *Etcd        // nil without the option ExternalEtcd, ProxyEtcd or InsecureEtcd
	EtcdCluster *EtcdCluster // nil without the option ThreeMemberEtcd
	Coordinator *Coordinator // the first one

	t            T
	settings     settings
	workloadDown bool
	changes      changes
	history      *history
	ledgers      *fsnotify.Watcher
	identity     *rest.Config // the coordinators'
	gateAddress  string
	gates        *proxy.Balancer // nil with the embedded etcd
	coordinators []*Coordinator
	supervised   []*Daemon
	crashed      atomic.Bool // ends waits that cannot succeed any more

	mu    sync.Mutex // the watches read these
	hosts map[string]*Host
	teams map[string]*Team
}

type settings struct {
	api              cluster.MachineAPI
	ownWorkload      bool
	noCluster        bool
	serveTeams       bool
	notInstalled     bool
	hostSuffix       string
	programs         map[string]string // the files of those that are not the checkout's, by name
	tree             string            // has the manifests, unless the checkout does
	leaseTTL         time.Duration
	leaderElection   bool
	store            leaseStore
	proxyEtcd        bool
	unproxied        bool
	hiddenGate       bool
	coordinatorFlags []string
}

// Option changes how a Lab is set up.
type Option func(*settings)

// Under sets the Machine API of the lab's Machines and pools. The default is OpenShift's.
func Under(api cluster.MachineAPI) Option {
	return func(s *settings) { s.api = api }
}

// LostHostTimeout sets the lost clock. The default outlasts every wait, so a
// test without this option proves that it does not need the clock.
func LostHostTimeout(timeout time.Duration) Option {
	return CoordinatorFlags("--lost-host-timeout=" + timeout.String())
}

// CoordinatorFlags adds flags to every coordinator's command.
func CoordinatorFlags(flags ...string) Option {
	return func(s *settings) { s.coordinatorFlags = append(s.coordinatorFlags, flags...) }
}

// LeaseTTL sets the agents' leaseTTL. The default is etcd's minimum.
func LeaseTTL(ttl time.Duration) Option {
	return func(s *settings) { s.leaseTTL = ttl }
}

// ProgramsIn runs the agent and the coordinator that are in dir, not the checkout's.
func ProgramsIn(dir string) Option {
	return func(s *settings) {
		s.programs = map[string]string{}
		for _, p := range []tools.Program{tools.Agent, tools.Coordinator} {
			s.programs[p.Name] = filepath.Join(dir, p.Name)
		}
	}
}

// LeaderElection makes the coordinators elect a leader. Without it all of
// them act, and a restarted one does so at once.
func LeaderElection(s *settings) { s.leaderElection = true }

// Unproxied has the coordinators dial the API server themselves, so that a
// benchmark does not time the proxy.
func Unproxied(s *settings) { s.unproxied = true }

// ProxyEtcd is ExternalEtcd, with the coordinators' etcd calls sent through
// their proxies too. Those include what their gates pass on.
func ProxyEtcd(s *settings) {
	ExternalEtcd(s)
	s.proxyEtcd = true
}

// New starts a Lab in a new namespace of c. Tests use Start.
func New(t T, c *cluster.Cluster, namespace string, options ...Option) *Lab {
	t.Helper()
	l := &Lab{Workload: c, Namespace: namespace, client: c.Client, kubeconfig: c.Kubeconfig, site: &site{
		Cluster:  c,
		Dir:      filepath.Join(c.Dir, namespace),
		t:        t,
		settings: settings{api: cluster.OpenShift, leaseTTL: 2 * time.Second},
		hosts:    map[string]*Host{},
		teams:    map[string]*Team{},
		history:  newHistory(namespace),
	}}
	for _, option := range options {
		option(&l.settings)
	}
	l.Must(os.Mkdir(l.Dir, 0o755))
	t.Cleanup(l.close)
	if l.settings.ownWorkload {
		l.Workload = startAnother(t, c)
	}
	l.api = openShift{l}
	if l.settings.api == cluster.ClusterAPI {
		l.api = clusterAPI{l}
	}
	l.watchObjects()
	l.watchLedgers()
	if l.settings.notInstalled {
		return l
	}
	l.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})
	l.WatchHosts()
	l.identity = l.createIdentity()
	l.startLeases()
	l.Coordinator = l.AddCoordinator()
	l.api.setUp()
	return l
}

// Must fails the test if err is not nil.
func (l *Lab) Must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatalf("%v", err)
	}
}

func (l *Lab) close() {
	l.t.Helper()
	if err := process.KillUnder(l.Dir); err != nil {
		l.t.Errorf("stop the lab: %v", err)
	}
	l.checkPromises()
	l.checkPermissions()
	logs := process.Logs(l.Dir)
	for _, log := range logs {
		if crash := log.Crash(); crash != "" {
			l.t.Errorf("%s reports:\n%s", log.Path, crash)
		}
	}
	discard := l.Dir
	if l.t.Failed() {
		l.t.Logf("%s", l.postMortem(logs))
		discard = filepath.Join(l.Dir, etcdFolder) // large, and of no help
	}
	if err := os.RemoveAll(discard); err != nil {
		l.t.Errorf("remove the lab's files: %v", err)
	}
}
