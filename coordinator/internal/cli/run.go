package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"

	"github.com/hostlease/hostlease/coordinator/internal/controller"
	"github.com/hostlease/hostlease/lease"
)

type runOptions struct {
	config        controller.Config
	etcdEndpoints []string
	insecureEtcd  bool
	leaderElect   bool
	listenAddress string
}

func newRun(target *cluster) *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Bind Machines to hosts and release them, in one namespace",
		Example: `  # Agents dial the same etcd, in plain text: for labs only.
  hostlease-coordinator run --namespace fleet --etcd-endpoints http://127.0.0.1:2379 --insecure-etcd`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if err := o.validate(); err != nil {
				return err
			}
			if o.config.REST, o.config.Namespace, err = target.load(); err != nil {
				return err
			}
			if err := o.run(cmd.Context()); cmd.Context().Err() == nil {
				return failed(err)
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&o.etcdEndpoints, "etcd-endpoints", nil, "`URLs` of the etcd that holds the agents' leases")
	flags.BoolVar(&o.insecureEtcd, "insecure-etcd", false, "use no TLS and no authentication; agents dial --etcd-endpoints themselves")
	flags.BoolVar(&o.leaderElect, "leader-elect", true, "act only while holding the namespace's Lease")
	flags.DurationVar(&o.config.LostHostTimeout, "lost-host-timeout", 5*time.Minute, "how long a host must be silent before a deletion ends without it")
	flags.StringSliceVar(&o.config.StripNodeFinalizers, "strip-node-finalizers", []string{"metal3.io/capbm"}, "leftover `finalizers` to remove from a released host's Node")
	flags.StringVar(&o.listenAddress, "listen-address", ":9743", "`address` for /metrics, /healthz and /readyz; \"\" turns it off")
	return cmd
}

func (o *runOptions) validate() error {
	if len(o.etcdEndpoints) == 0 {
		return errors.New("--etcd-endpoints is required: name the etcd that the agents use")
	}
	if !o.insecureEtcd {
		return errors.New("this release reaches etcd only in plain text, and anyone who can reach that etcd can give the agents orders; " +
			"pass --insecure-etcd to accept that")
	}
	for i, endpoint := range o.etcdEndpoints {
		if u, err := url.Parse(endpoint); err != nil || u.Scheme != "http" || u.Host == "" || u.User != nil {
			return fmt.Errorf("--etcd-endpoints: write entry %d as http://HOST:PORT", i+1)
		}
	}
	if o.config.LostHostTimeout < time.Second {
		return fmt.Errorf("--lost-host-timeout is %s: give 1s or more, and in production more than a reboot takes", o.config.LostHostTimeout)
	}
	return nil
}

func (o *runOptions) run(ctx context.Context) (err error) {
	if o.config.Etcd, err = lease.Dial(o.etcdEndpoints, nil); err != nil {
		return err
	}
	defer func() { _ = o.config.Etcd.Close() }()
	c, err := controller.New(o.config)
	if err != nil {
		return err
	}
	if o.listenAddress != "" {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.listenAddress)
		if err != nil {
			return fmt.Errorf("%w; choose another --listen-address", err)
		}
		server := &http.Server{Handler: endpoints(c), ReadHeaderTimeout: 10 * time.Second}
		go func() { _ = server.Serve(listener) }() // a probe will notice
		defer func() { _ = server.Close() }()
	}
	if err := c.Watch(ctx); err != nil {
		return err
	}
	if o.leaderElect {
		return c.Elect(ctx)
	}
	c.Lead(ctx)
	return nil
}

func endpoints(c *controller.Controller) http.Handler {
	probe := func(check func() error) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			if err := check(); err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
				return
			}
			_, _ = fmt.Fprintln(w, "ok")
		}
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(c.Metrics(), promhttp.HandlerOpts{}))
	mux.Handle("GET /healthz", probe(func() error { return nil }))
	mux.Handle("GET /readyz", probe(c.Ready))
	return mux
}
