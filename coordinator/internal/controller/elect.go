package controller

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/hostlease/hostlease/coordinator/internal/kube"
)

// Elect runs Lead once this process holds the namespace's Lease. Losing that is
// an error: the process should end and start afresh.
func (c *Controller) Elect(ctx context.Context) error {
	hostname, _ := os.Hostname() // only for people to read
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: uninstallLock{&resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: c.config.Namespace, Name: kube.ElectionLease},
			Client:     c.clientset.CoordinationV1(),
			LockConfig: resourcelock.ResourceLockConfig{Identity: hostname + "_" + rand.Text()},
		}},
		LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second,
		ReleaseOnCancel: true,
		Callbacks:       leaderelection.LeaderCallbacks{OnStartedLeading: c.Lead, OnStoppedLeading: func() {}},
	})
	if err != nil {
		return err
	}
	elector.Run(ctx)
	if ctx.Err() != nil {
		return nil
	}
	return errors.New("lost the leader election, as when the API server is out of reach for 10 s; start the coordinator again")
}

// uninstallLock lets everyone lead in a namespace that is being deleted. No
// Lease can exist there, yet somebody must take the finalizers off.
type uninstallLock struct{ resourcelock.Interface }

func (l uninstallLock) Create(ctx context.Context, r resourcelock.LeaderElectionRecord) error {
	err := l.Interface.Create(ctx, r)
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil
	}
	return err
}
