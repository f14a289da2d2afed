package cluster

import (
	"context"
	"errors"

	"github.com/hostlease/hostlease/lab/internal/tools"
)

// RunStatefulSets starts the upstream programs that make, place and replace a
// StatefulSet's Pods. Tests that place Pods by hand cannot share such a cluster.
func (c *Cluster) RunStatefulSets(ctx context.Context) error {
	flags := []string{"--kubeconfig=" + c.Kubeconfig, "--leader-elect=false", "--secure-port=0"}
	_, schedulerErr := c.run(ctx, tools.Scheduler, flags...)
	// Taint eviction relies on an index that the DaemonSet controller adds.
	_, err := c.run(ctx, tools.ControllerManager,
		append(flags, "--controllers=statefulset-controller,pod-garbage-collector-controller,taint-eviction-controller,daemonset-controller")...)
	return errors.Join(schedulerErr, err)
}
