package node

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

const slowCall, longestCall = 3 * time.Second, 10 * time.Second

var errThrottled = errors.New("an API server of this namespace's clusters is slow, so they get one call at a time")

// Throttle keeps one team's slow API server or webhook from holding the workers that
// all teams share. Its zero value is ready.
type Throttle struct {
	mu      sync.Mutex
	running int
	slow    bool
}

func (t *Throttle) call(ctx context.Context, call func(context.Context) error) error {
	t.mu.Lock()
	refused := t.slow && t.running > 0
	if !refused {
		t.running++
	}
	t.mu.Unlock()
	if refused {
		return errThrottled
	}
	ctx, cancel := context.WithTimeout(ctx, longestCall)
	defer cancel()
	began := time.Now()
	err := call(ctx)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running, t.slow = t.running-1, time.Since(began) >= slowCall
	return err
}

// wrap leaves out the watch of the Nodes, which holds no worker.
func (t *Throttle) wrap(c client.WithWatch) client.WithWatch {
	return interceptor.NewClient(c, interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, o client.Object, options ...client.GetOption) error {
			return t.call(ctx, func(ctx context.Context) error { return c.Get(ctx, key, o, options...) })
		},
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
			if _, watched := list.(*corev1.NodeList); watched {
				return c.List(ctx, list, options...)
			}
			return t.call(ctx, func(ctx context.Context) error { return c.List(ctx, list, options...) })
		},
		Patch: func(ctx context.Context, c client.WithWatch, o client.Object, patch client.Patch, options ...client.PatchOption) error {
			return t.call(ctx, func(ctx context.Context) error { return c.Patch(ctx, o, patch, options...) })
		},
		Delete: func(ctx context.Context, c client.WithWatch, o client.Object, options ...client.DeleteOption) error {
			return t.call(ctx, func(ctx context.Context) error { return c.Delete(ctx, o, options...) })
		},
	})
}
