package cluster

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/hostlease/hostlease/lab/internal/tools"
)

// serviceIP is that of the Service called kubernetes, the first of envtest's range.
var serviceIP = net.IPv4(10, 0, 0, 1)

// StartComplete is StartAnother for a cluster that real kubelets join and that
// runs Deployments. It has OpenShift's Machine API, and nothing of Hostlease's.
// c must be from StartForKubeadm.
func (c *Cluster) StartComplete(ctx context.Context) (*Cluster, error) {
	dir, err := os.MkdirTemp(c.Dir, "cluster-")
	if err != nil {
		return nil, err
	}
	other, err := (&Cluster{Dir: dir, Address: c.Address, apis: []MachineAPI{OpenShift}, complete: true}).start(ctx)
	if err != nil {
		return nil, err
	}
	_, err = other.run(ctx, tools.Scheduler, "--kubeconfig="+other.Kubeconfig, "--leader-elect=false", "--secure-port=0")
	if err := errors.Join(err, other.publishJoinInfo(ctx)); err != nil {
		return nil, errors.Join(err, other.Stop())
	}
	return other, nil
}

// admitPods lets Pods reach the API server through its Service, with their accounts' tokens.
func (c *Cluster) admitPods(apiServer *envtest.APIServer) error {
	if !c.complete {
		return nil
	}
	apiServer.Port = "6444" // the first cluster has the usual one
	apiServer.Configure().Set("advertise-address", c.Address.String()).Disable("endpoint-reconciler-type").Disable("disable-admission-plugins")

	// envtest's own certificate would lack the Service's address. Once it finds one, it makes no key at all.
	chain, key, err := cert.GenerateSelfSignedCertKey(c.Address.String(), []net.IP{serviceIP}, nil)
	if err != nil {
		return err
	}
	certs, err := cert.ParseCertsPEM(chain)
	if err != nil {
		return err
	}
	apiServer.CA, err = cert.EncodeCertificates(certs[len(certs)-1])
	for name, pem := range map[string][]byte{"apiserver.crt": chain, "apiserver.key": key, "sa-signer.crt": key, "sa-signer.key": key} {
		err = errors.Join(err, keyutil.WriteKey(filepath.Join(c.certDir(), name), pem))
	}
	return err
}

// workloadFlags returns what the controller manager needs for Deployments and Services.
func (c *Cluster) workloadFlags() []string {
	if !c.complete {
		return nil
	}
	return []string{"--controllers=deployment-controller,replicaset-controller,endpointslice-controller," +
		"serviceaccount-controller,root-ca-certificate-publisher-controller"}
}
