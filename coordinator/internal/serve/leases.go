package serve

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/pflag"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hostlease/hostlease/coordinator/internal/cli"
	"github.com/hostlease/hostlease/coordinator/internal/pki"
)

var bareIPv6 = regexp.MustCompile(`^https://([0-9a-fA-F]*:[0-9a-fA-F:]+):(\d+)$`)

// leaseOptions say where the leases are, and how agents reach them.
type leaseOptions struct {
	endpoints []string
	etcdTLS   transport.TLSInfo
	insecure  bool
	dataDir   string

	gateAddress  string
	gateURLs     []string
	gateServices []string
	maxPending   int

	// These follow from the others.
	gate pki.Gate
	tls  *tls.Config
}

func (o *leaseOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringSliceVar(&o.endpoints, "etcd-endpoints", nil, "`URLs` of an existing etcd for the leases (default: the embedded one)")
	flags.StringVar(&o.etcdTLS.TrustedCAFile, "etcd-ca-file", "", "PEM `file` with that etcd's CA")
	flags.StringVar(&o.etcdTLS.CertFile, "etcd-cert-file", "", "PEM `file` with the coordinator's certificate for it")
	flags.StringVar(&o.etcdTLS.KeyFile, "etcd-key-file", "", "PEM `file` with that certificate's key")
	flags.BoolVar(&o.insecure, "insecure-etcd", false, "for labs: no gate and no TLS; agents dial --etcd-endpoints themselves")
	flags.StringVar(&o.dataDir, "data-dir", "", "`folder` of the embedded etcd, which may be lost (default: a temporary one)")
	flags.StringVar(&o.gateAddress, "lease-address", ":2379", "`address` where the gate listens for agents")
	flags.StringSliceVar(&o.gateURLs, "advertise-url", nil, "`URL` by which agents reach the gate; it is remembered (default, without --gate-service: from --lease-address or the hostname)")
	flags.StringSliceVar(&o.gateServices, "gate-service", nil, "`name` of a Service whose NodePort or load balancer leads to the gate")
	flags.IntVar(&o.maxPending, "max-pending-hosts", 2000, "how many Hosts that joined by token may wait for approval")
}

func (o *leaseOptions) complete() (err error) {
	if o.insecure && len(o.endpoints) == 0 {
		return errors.New("--insecure-etcd needs --etcd-endpoints: the embedded etcd is reached only through the gate")
	}
	if o.insecure && len(o.gateServices) > 0 {
		return errors.New("--gate-service needs the gate, which --insecure-etcd turns off; leave out one of them")
	}
	if o.maxPending < 0 {
		return fmt.Errorf("--max-pending-hosts is %d: give 0 or more", o.maxPending)
	}
	for _, name := range o.gateServices {
		if problems := validation.IsDNS1123Label(name); len(problems) > 0 {
			return fmt.Errorf("--gate-service %q: %s", name, problems[0])
		}
	}
	if err := o.completeEtcd(); err != nil || o.insecure {
		return err
	}
	host, port, err := net.SplitHostPort(o.gateAddress)
	if err != nil {
		return fmt.Errorf("--lease-address: %w; write HOST:PORT or :PORT", err)
	}
	o.gate.Given, o.gate.Discovers = len(o.gateURLs) > 0, len(o.gateServices) > 0
	if !o.gate.Given && !o.gate.Discovers {
		if host == "" || net.ParseIP(host).IsUnspecified() {
			if host, err = os.Hostname(); err != nil {
				return fmt.Errorf("%w; pass --advertise-url", err)
			}
		}
		o.gateURLs = []string{"https://" + net.JoinHostPort(host, port)}
	}
	// A manifest cannot know whether its Node's address needs brackets.
	for i, text := range o.gateURLs {
		if parts := bareIPv6.FindStringSubmatch(text); parts != nil && net.ParseIP(parts[1]) != nil {
			o.gateURLs[i] = "https://" + net.JoinHostPort(parts[1], parts[2])
		}
	}
	o.gate.URLs, err = cli.ParseGateURLs("--advertise-url", o.gateURLs)
	return err
}

func (o *leaseOptions) completeEtcd() (err error) {
	secure := len(o.endpoints) > 0 && strings.HasPrefix(strings.ToLower(o.endpoints[0]), "https:")
	for i, endpoint := range o.endpoints {
		u, err := url.Parse(endpoint)
		switch {
		case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Port() == "" || u.User != nil || (u.Scheme == "https") != secure:
			return fmt.Errorf("--etcd-endpoints: write entry %d as https://HOST:PORT, and all with the same scheme", i+1)
		case !secure && !o.insecure && u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback():
			return fmt.Errorf("--etcd-endpoints: %s is plain text, and whoever can write to that etcd can give the agents orders; "+
				"use https://, or in a lab pass --insecure-etcd", endpoint)
		}
	}
	if !secure {
		if !o.etcdTLS.Empty() || o.etcdTLS.TrustedCAFile != "" {
			return errors.New("the --etcd-…-file flags need https:// in --etcd-endpoints")
		}
		return nil
	}
	if o.tls, err = o.etcdTLS.ClientConfig(); err != nil {
		return fmt.Errorf("%w; check --etcd-ca-file, --etcd-cert-file and --etcd-key-file", err)
	}
	return nil
}
