package cleanup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/hostlease/hostlease/agent/internal/system"
)

const (
	// answerLimit is how long a runtime has to list its Pods before it counts as hung.
	answerLimit = 5 * time.Second
	// removalLimit is how long it then has to remove them.
	removalLimit = 30 * time.Second
	// maxGrace bounds a Pod's grace period. A drain has given it all of it.
	maxGrace         = 30 * time.Second
	graceAnnotation  = "io.kubernetes.pod.terminationGracePeriod"
	parallelRemovals = 8
	maxAnswerSize    = 16 << 20 // as the kubelet's
)

// socket is that of a container runtime. Speaking the CRI needs no crictl on the host.
type socket string

// sockets returns those that exist.
func (h Host) sockets() (all []socket) {
	for _, r := range hostRuntimes {
		all = append(all, r.socket)
	}
	for _, d := range distributions {
		all = union(all, []socket{d.socket})
	}
	return slices.DeleteFunc(system.Pick(h.sys, all, nil), func(s socket) bool {
		_, err := os.Stat(string(s))
		return err != nil
	})
}

type criClient struct {
	cri.RuntimeServiceClient
	cri.ImageServiceClient
}

// call does work on a connection of its own, within a limit.
func (s socket) call(ctx context.Context, limit time.Duration, work func(context.Context, criClient) error) error {
	conn, err := grpc.NewClient("unix://"+string(s), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxAnswerSize)))
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return work(ctx, criClient{cri.NewRuntimeServiceClient(conn), cri.NewImageServiceClient(conn)})
}

func (s socket) listPods(ctx context.Context) (pods []*cri.PodSandbox, _ error) {
	err := s.call(ctx, answerLimit, func(ctx context.Context, c criClient) error {
		answer, err := c.ListPodSandbox(ctx, &cri.ListPodSandboxRequest{})
		pods = answer.GetItems()
		return err
	})
	return pods, err
}

func podName(pod *cri.PodSandbox) string {
	return pod.GetMetadata().GetNamespace() + "/" + pod.GetMetadata().GetName()
}

// stopContainers gives each its own stop signal and its Pod's grace period, all at once.
func (s socket) stopContainers(ctx context.Context, pods []*cri.PodSandbox) error {
	return s.call(ctx, maxGrace+answerLimit, func(ctx context.Context, c criClient) error {
		running := &cri.ContainerFilter{State: &cri.ContainerStateValue{State: cri.ContainerState_CONTAINER_RUNNING}}
		answer, err := c.ListContainers(ctx, &cri.ListContainersRequest{Filter: running})
		var group errgroup.Group
		for _, container := range answer.GetContainers() {
			if !slices.ContainsFunc(pods, func(pod *cri.PodSandbox) bool { return pod.GetId() == container.GetPodSandboxId() }) {
				continue
			}
			grace := int64(maxGrace.Seconds())
			if own, err := strconv.ParseInt(container.GetAnnotations()[graceAnnotation], 10, 64); err == nil {
				grace = min(own, grace)
			}
			group.Go(func() error {
				_, err := c.StopContainer(ctx, &cri.StopContainerRequest{ContainerId: container.GetId(), Timeout: grace})
				return err
			})
		}
		return cmp.Or(err, group.Wait())
	})
}

// removePods also runs the CNI plugins' teardown, so their config must still exist.
func (s socket) removePods(ctx context.Context, pods []*cri.PodSandbox) error {
	return s.call(ctx, removalLimit, func(ctx context.Context, c criClient) error {
		var group errgroup.Group
		group.SetLimit(parallelRemovals)
		for _, pod := range pods {
			group.Go(func() error {
				_, err := c.StopPodSandbox(ctx, &cri.StopPodSandboxRequest{PodSandboxId: pod.GetId()})
				if err == nil {
					_, err = c.RemovePodSandbox(ctx, &cri.RemovePodSandboxRequest{PodSandboxId: pod.GetId()})
				}
				return err
			})
		}
		return group.Wait()
	})
}

// checkNoPods tries once more to remove those that are listed, to learn why they stay.
func (s socket) checkNoPods(ctx context.Context, pods []*cri.PodSandbox) error {
	if len(pods) == 0 {
		return nil
	}
	cause := cmp.Or(s.removePods(ctx, pods), errors.New("it came back"))
	if left, err := s.listPods(ctx); err == nil && len(left) == 0 {
		return nil
	} else if err == nil {
		pods = left
	}
	return fmt.Errorf("the container runtime still has %d of the tenant's Pods, such as %s: %w; "+
		"mend that or the CNI plugin, so that 'crictl --runtime-endpoint unix://%s rmp --all --force' succeeds", len(pods), podName(pods[0]), cause, s)
}
