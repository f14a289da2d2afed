package store

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Edit reads an object into a copy of blank, changes it, and starts again if another
// write came between. It writes nothing if nothing changes.
func Edit[P client.Object](ctx context.Context, c client.Client, backoff wait.Backoff, key client.ObjectKey, blank P, change func(P) error) (o P, err error) {
	err = retry.RetryOnConflict(backoff, func() error {
		o = blank.DeepCopyObject().(P)
		if err := c.Get(ctx, key, o); err != nil {
			return err
		}
		return patchIfChanged(ctx, c, o, change)
	})
	return o, err
}

// CreateOrPatch reads o, calls change, and stores the result unless another
// write came between. Unlike an update it leaves alone what could not be read.
func CreateOrPatch[P client.Object](ctx context.Context, c client.Client, o P, change func(P) error) error {
	if err := c.Get(ctx, client.ObjectKeyFromObject(o), o); err == nil {
		return patchIfChanged(ctx, c, o, change)
	} else if !apierrors.IsNotFound(err) {
		return err
	}
	if err := change(o); err != nil {
		return err
	}
	return c.Create(ctx, o)
}

func patchIfChanged[P client.Object](ctx context.Context, c client.Client, o P, change func(P) error) error {
	before := o.DeepCopyObject().(P)
	if err := change(o); err != nil || equality.Semantic.DeepEqual(before, o) {
		return err
	}
	return c.Patch(ctx, o, guarded(before))
}
