package lab

import (
	"context"
	"errors"
	"flag"
	"net"
	"net/netip"
	"os"
	"os/signal"
	"syscall"
	"testing"

	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/isolate"
	"github.com/hostlease/hostlease/lab/internal/nspawn"
)

// parallelServerLabs is low, because real kubelets and runtimes do real work.
const parallelServerLabs = "3"

// MainWithServers is Main for tests that call AddServer. It needs root.
func MainWithServers(m *testing.M) { mainOnBridge(m, parallelServerLabs, fetchForServers) }

func mainOnBridge(m *testing.M, parallel string, fetch func(context.Context) error) {
	if err := flag.Set("test.parallel", parallel); err != nil {
		panic(err)
	}
	os.Exit(withServerCluster(context.Background(), fetch, func(c *cluster.Cluster) int {
		shared = c
		return m.Run()
	}))
}

// RunWithServers is Run for a program that calls AddServer. It needs root, and
// starts the program again from its beginning.
func RunWithServers(body func(T, *cluster.Cluster)) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := withServerCluster(ctx, fetchForServers, onConsole(ctx, body))
	stop()
	os.Exit(status)
}

func fetchForServers(ctx context.Context) error {
	if err := nspawn.Fetch(ctx); err != nil {
		return err
	}
	return fetchForInstalls(ctx)
}

func withServerCluster(ctx context.Context, fetch func(context.Context) error, body func(*cluster.Cluster) int) int {
	err := isolate.Enter(func() error {
		if err := fetch(ctx); err != nil {
			return err
		}
		return errors.Join(buildPrograms(), cluster.Fetch(ctx))
	})
	if err == nil {
		err = errors.Join(buildPrograms(), nspawn.MakeNetwork()) // this process has yet to find the programs
	}
	if err != nil {
		return fail(err)
	}
	c, err := cluster.StartForKubeadm(ctx, nspawn.Gateway, machineAPIs...)
	if err != nil {
		return fail(err)
	}
	return use(c, body)
}

// addressForHosts is freeAddress for a program that servers connect to.
func (l *Lab) addressForHosts() string {
	l.t.Helper()
	if !l.Cluster.Address.IsValid() {
		return l.freeAddress()
	}
	listener, err := net.Listen("tcp", netip.AddrPortFrom(l.Cluster.Address, 0).String())
	l.Must(err)
	l.Must(listener.Close())
	return listener.Addr().String()
}
