package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"

	"github.com/hostlease/hostlease/lab/internal/process"
	"github.com/hostlease/hostlease/lab/internal/tools"
)

// RestartAPIServer kills kube-apiserver, starts it again on the same etcd, and
// waits until it is ready.
func (c *Cluster) RestartAPIServer(ctx context.Context) error {
	pid, args, err := findProcess(c.apiServerArg())
	if err != nil {
		return err
	}
	api, err := discovery.NewDiscoveryClientForConfig(c.Config)
	if err != nil {
		return err
	}
	c.restarted.Store(true)
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		return err
	}
	// Neither another's child nor a closed port offers anything to watch.
	until := func(done func() bool) error {
		return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, startTimeout, true, func(context.Context) (bool, error) { return done(), nil })
	}
	if err := until(func() bool { return errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) }); err != nil {
		return fmt.Errorf("wait for the API server to end: %w", err)
	}
	if _, err := process.Start(process.Spec{Name: string(tools.APIServer), Dir: c.Dir, Path: args[0], Args: args[1:]}); err != nil {
		return err
	}
	if err := until(func() bool { return api.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() == nil }); err != nil {
		return fmt.Errorf("wait for the API server to be ready: %w; its log is in %s", err, c.Dir)
	}
	return nil
}

// Restarted reports whether RestartAPIServer was called. An API server that is
// starting refuses calls until it has read the roles.
func (c *Cluster) Restarted() bool { return c.restarted.Load() }

// SignalAPIServer signals kube-apiserver and its etcd, if they run.
func (c *Cluster) SignalAPIServer(signal syscall.Signal) error {
	for _, arg := range []string{c.apiServerArg(), "--data-dir=" + c.etcdDir()} {
		pid, _, err := findProcess(arg)
		if err == nil {
			_ = syscall.Kill(pid, signal) // fails only for an ended process
		} else if !errors.Is(err, errNotRunning) {
			return err
		}
	}
	return nil
}

func (c *Cluster) apiServerArg() string { return "--cert-dir=" + c.certDir() }

var errNotRunning = errors.New("no process has the argument")

// findProcess goes by an argument, since envtest keeps its processes to itself.
func findProcess(arg string) (pid int, args []string, _ error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return 0, nil, err
	}
	for _, proc := range all {
		// An error means that the process has ended.
		if args, _ := proc.CmdLine(); slices.Contains(args, arg) {
			return proc.PID, args, nil
		}
	}
	return 0, nil, fmt.Errorf("%w %s", errNotRunning, arg)
}
