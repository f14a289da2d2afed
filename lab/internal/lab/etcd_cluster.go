package lab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"strings"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/hostlease/hostlease/lab/internal/process"
	"github.com/hostlease/hostlease/lab/internal/tools"
	"github.com/hostlease/hostlease/lease"
)

const etcdMembers = 3

// EtcdCluster is an etcd of three members, with mutual TLS for clients and peers.
type EtcdCluster struct {
	lab     *Lab
	members []*etcdMember
	tls     transport.TLSInfo
}

type etcdMember struct {
	Daemon
	name, client, peer, probes string
}

func (l *Lab) startEtcdCluster() *EtcdCluster {
	l.t.Helper()
	path, err := tools.Etcd.Path(l.t.Context())
	l.Must(err)
	c := &EtcdCluster{lab: l}
	var peers []string
	ips := []net.IP{net.IPv4(127, 0, 0, 1)} // where a peer's connection comes from
	for i := range etcdMembers {
		m := &etcdMember{name: fmt.Sprint("etcd-", i+1), client: l.freeAddress(), peer: l.freeAddress(), probes: l.freeAddress()}
		c.members, peers = append(c.members, m), append(peers, m.name+"=https://"+m.peer)
		for _, address := range []string{m.client, m.peer} {
			ips = append(ips, netip.MustParseAddrPort(address).Addr().AsSlice())
		}
	}
	c.tls = l.selfSigned(filepath.Join(l.Dir, etcdFolder), ips)
	for _, m := range c.members {
		args := []string{
			"--name=" + m.name, "--data-dir=" + filepath.Join(l.Dir, etcdFolder, m.name), "--log-level=error",
			"--listen-client-urls=https://" + m.client, "--advertise-client-urls=https://" + m.client,
			"--listen-peer-urls=https://" + m.peer, "--initial-advertise-peer-urls=https://" + m.peer,
			"--initial-cluster=" + strings.Join(peers, ","), "--listen-metrics-urls=http://" + m.probes,
		}
		for _, side := range []string{"--", "--peer-"} {
			args = append(args, side+"client-cert-auth", side+"trusted-ca-file="+c.tls.TrustedCAFile,
				side+"cert-file="+c.tls.CertFile, side+"key-file="+c.tls.KeyFile)
		}
		m.lab, m.spec = l, process.Spec{Name: m.name, Dir: l.Dir, Path: path, Args: args}
		m.Start()
	}
	for _, m := range c.members {
		l.Must(m.current.Load().WaitReady("http://" + m.probes + "/readyz"))
	}
	return c
}

// selfSigned writes one certificate that serves as CA, server and client.
func (l *Lab) selfSigned(dir string, ips []net.IP) transport.TLSInfo {
	l.t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	l.Must(err)
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour), IPAddresses: ips,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	template.Subject.CommonName = "lab etcd"
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	l.Must(err)
	certPEM, err := cert.EncodeCertificates(&x509.Certificate{Raw: der})
	l.Must(err)
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	l.Must(err)
	certFile, keyFile := filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")
	l.Must(cert.WriteCert(certFile, certPEM))
	l.Must(keyutil.WriteKey(keyFile, keyPEM))
	return transport.TLSInfo{TrustedCAFile: certFile, CertFile: certFile, KeyFile: keyFile}
}

func (c *EtcdCluster) endpoints() (urls []string) {
	for _, m := range c.members {
		urls = append(urls, "https://"+m.client)
	}
	return urls
}

func (c *EtcdCluster) flags() []string {
	return []string{
		"--etcd-endpoints=" + strings.Join(c.endpoints(), ","),
		"--etcd-ca-file=" + c.tls.TrustedCAFile, "--etcd-cert-file=" + c.tls.CertFile, "--etcd-key-file=" + c.tls.KeyFile,
	}
}

// Leader returns the member that leads. All must be running.
func (c *EtcdCluster) Leader() (leader *Daemon) {
	l := c.lab
	l.t.Helper()
	config, err := c.tls.ClientConfig()
	l.Must(err)
	client, err := lease.Dial(c.endpoints(), config)
	l.Must(err)
	defer client.Close()
	l.Wait("etcd to have a leader", func() bool {
		for i, url := range c.endpoints() {
			status, err := client.Status(l.t.Context(), url)
			l.Must(err)
			if status.Leader == status.Header.MemberId {
				leader = &c.members[i].Daemon
			}
		}
		return leader != nil
	})
	return leader
}
