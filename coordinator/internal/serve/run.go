// Package serve is the command run: it starts etcd, the gate and the controller.
package serve

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/internal/cli"
	"github.com/hostlease/hostlease/coordinator/internal/controller"
	"github.com/hostlease/hostlease/coordinator/internal/etcdserver"
	"github.com/hostlease/hostlease/coordinator/internal/gate"
	"github.com/hostlease/hostlease/coordinator/internal/install"
	"github.com/hostlease/hostlease/coordinator/internal/join"
	"github.com/hostlease/hostlease/coordinator/internal/kube"
	"github.com/hostlease/hostlease/coordinator/internal/pki"
	"github.com/hostlease/hostlease/lease"
)

type runOptions struct {
	config        controller.Config
	leases        leaseOptions
	leaderElect   bool
	listenAddress string
}

// Command returns the command.
func Command(target *cli.Cluster) *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Bind Machines to hosts and release them",
		Example: `  # With the embedded etcd, behind the gate.
  hostlease-coordinator run --namespace fleet --advertise-url https://leases.example:2379

  # For labs: agents dial the same etcd, in plain text.
  hostlease-coordinator run --namespace fleet --etcd-endpoints http://127.0.0.1:2379 --insecure-etcd`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if err := o.validate(); err != nil {
				return err
			}
			if o.config.REST, o.config.Namespace, err = target.Load(); err != nil {
				return err
			}
			if err := o.run(cmd.Context()); cmd.Context().Err() == nil {
				return cli.Failed(err)
			}
			return nil
		},
	}
	flags := cmd.Flags()
	o.leases.addFlags(flags)
	flags.BoolVar(&o.leaderElect, "leader-elect", true, "act only while holding the namespace's Lease")
	flags.DurationVar(&o.config.LostHostTimeout, "lost-host-timeout", 5*time.Minute, "how long a host must be silent before a deletion ends without it")
	flags.DurationVar(&o.config.ReinstallTimeout, "reinstall-timeout", 30*time.Minute, "how much longer that is for a host that may be writing an image, and how long a reinstall may stall before a fencer may cut its power")
	flags.StringSliceVar(&o.config.StripNodeFinalizers, "strip-node-finalizers", []string{"metal3.io/capbm"}, "leftover `finalizers` to remove from a released host's Node")
	flags.StringVar(&o.listenAddress, "listen-address", ":9743", "`address` for /metrics, /healthz and /readyz; \"\" turns it off")
	return cmd
}

func (o *runOptions) validate() error {
	if o.config.ReinstallTimeout < 0 {
		return fmt.Errorf("--reinstall-timeout is %s: give more than it takes to write an image and boot it", o.config.ReinstallTimeout)
	}
	if o.config.LostHostTimeout < time.Second {
		return fmt.Errorf("--lost-host-timeout is %s: give 1s or more, and in production more than a reboot takes", o.config.LostHostTimeout)
	}
	o.config.GateServices, o.config.LeadsAlone = o.leases.gateServices, o.leaderElect || len(o.leases.endpoints) == 0
	return o.leases.complete()
}

func (o *runOptions) run(ctx context.Context) (err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go paceGC(ctx)
	parts, ctx := errgroup.WithContext(ctx)
	var options []grpc.DialOption
	if len(o.leases.endpoints) == 0 {
		etcd, err := etcdserver.Start(ctx, o.leases.dataDir)
		if err != nil {
			return err
		}
		defer etcd.Close()
		o.leases.endpoints, options = []string{etcdserver.Endpoint}, etcd.Pipe
		parts.Go(func() error {
			select {
			case <-etcd.Stopped():
				return errors.New("the embedded etcd has stopped; see that its folder has room, and start again")
			case <-ctx.Done():
				return nil
			}
		})
	}
	if o.config.Etcd, err = lease.Dial(o.leases.endpoints, o.leases.tls, options...); err != nil {
		return err
	}
	defer func() { _ = o.config.Etcd.Close() }()
	parts.Go(func() error { return o.serve(ctx, parts) })
	return parts.Wait()
}

// serve opens the gate once the Hosts are known, and leads only after that: the
// lost clock must not run while no agent could be heard.
func (o *runOptions) serve(ctx context.Context, parts *errgroup.Group) error {
	var (
		c     *controller.Controller
		entry *gate.Gate
		err   error
	)
	if !o.leases.insecure {
		api, err := kube.NewClient(o.config.REST)
		if err != nil {
			return err
		}
		if o.config.Keeper, err = o.newKeeper(ctx, api); err != nil {
			return err
		}
		joins := join.NewService(join.Tokens{Client: api, Namespace: o.config.Namespace}, o.leases.maxPending, func() join.Fleet { return c })
		entry = gate.New(gate.Config{
			Etcd: o.config.Etcd, Namespace: o.config.Namespace, Trust: o.config.Keeper.Trust, Join: joins.Join,
			Install:     install.Service{Client: api, Namespace: o.config.Namespace}.Answer,
			Enrolment:   func(host string) (string, bool) { return c.Enrolment(host) },
			AdmitsBoard: func(host string, s lease.Server, isNew bool) bool { return c.AdmitsBoard(host, s, isNew) },
		})
		o.config.OnHost = func(name string) {
			entry.Recheck(name)
			o.config.Keeper.Wake()
		}
	}
	if c, err = controller.New(o.config); err != nil {
		return err
	}
	if entry != nil {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.leases.gateAddress)
		if err != nil {
			return fmt.Errorf("%w; choose another --lease-address", err)
		}
		parts.Go(func() error {
			select {
			case <-c.Synced():
				go c.KeepAuthority(ctx, entry.RecheckAll)
				return entry.Serve(ctx, listener)
			case <-ctx.Done():
				return listener.Close()
			}
		})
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

func (o *runOptions) newKeeper(ctx context.Context, c client.Client) (*pki.Keeper, error) {
	keeper, err := pki.NewKeeper(ctx, c, o.config.Namespace, o.leases.gate)
	if errors.As(err, &pki.NoAuthorityError{}) {
		return nil, errors.Join(err, showNoAuthority(ctx, c, o.config.Namespace, err))
	}
	return keeper, err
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
