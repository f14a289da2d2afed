package lab

import (
	"fmt"
	"path/filepath"
	"slices"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/hostlease/hostlease/lab/internal/process"
	"github.com/hostlease/hostlease/lab/internal/proxy"
	"github.com/hostlease/hostlease/lab/internal/tools"
)

// Coordinator is a hostlease-coordinator behind a proxy of its own.
type Coordinator struct {
	Daemon
	Proxy *proxy.Proxy
	URL   string // serves /healthz, /readyz and /metrics

	gateAddress string // behind the lab's balancer
}

// AddCoordinator starts one more coordinator and waits until it is ready.
func (l *Lab) AddCoordinator() *Coordinator {
	l.t.Helper()
	var etcdAddress string
	if l.settings.proxyEtcd {
		etcdAddress = l.Etcd.address
	}
	p, err := proxy.Start(l.identity, etcdAddress, l.changes.notify)
	l.Must(err)
	l.t.Cleanup(p.Close)

	name := fmt.Sprintf("coordinator-%d", len(l.coordinators)+1)
	kubeconfig := filepath.Join(l.Dir, name+".kubeconfig")
	server, user := &clientcmdapi.Cluster{Server: p.URL()}, &clientcmdapi.AuthInfo{}
	if id := l.identity; l.settings.unproxied {
		server = &clientcmdapi.Cluster{Server: id.Host, CertificateAuthorityData: id.CAData}
		user = &clientcmdapi.AuthInfo{ClientCertificateData: id.CertData, ClientKeyData: id.KeyData, Impersonate: id.Impersonate.UserName}
	}
	l.Must(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"lab": server},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"lab": user},
		Contexts:       map[string]*clientcmdapi.Context{"lab": {Cluster: "lab", AuthInfo: "lab"}},
		CurrentContext: "lab",
	}, kubeconfig))

	address := l.freeAddress()
	c := &Coordinator{Proxy: p, URL: "http://" + address}
	c.lab = l
	c.spec = process.Spec{Name: name, Dir: l.Dir, Path: l.program(tools.Coordinator), Args: slices.Concat([]string{
		"run", "--kubeconfig=" + kubeconfig, "--namespace=" + l.Namespace, "--listen-address=" + address,
		fmt.Sprintf("--leader-elect=%t", l.settings.leaderElection),
	}, c.leaseFlags(), l.settings.coordinatorFlags)}
	c.spec.Env = []string{"TMPDIR=" + l.Cluster.Dir} // a killed one leaves its sockets
	l.coordinators = append(l.coordinators, c)
	c.Start()
	c.WaitReady()
	return c
}

// WaitReady waits until /readyz says so.
func (c *Coordinator) WaitReady() {
	c.lab.t.Helper()
	c.lab.Must(c.current.Load().WaitReady(c.URL + "/readyz"))
}
