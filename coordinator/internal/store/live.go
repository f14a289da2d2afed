package store

import (
	"context"
	"encoding/json"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/lenient"
)

// Read returns the named object from the API server, or nil.
func (s *Store[T, P]) Read(ctx context.Context, name string) (P, error) {
	if len(rest.IsValidPathSegmentName(name)) > 0 {
		return nil, nil // another object may name what cannot exist
	}
	before := s.Get(name) // what appears during the read is not what the read misses
	o := P(new(T))
	err := s.config.Client.Get(ctx, client.ObjectKey{Namespace: s.config.Namespace, Name: name}, o)
	if Absent(err) {
		if before != nil {
			s.forget(before)
		}
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	s.remember(o)
	return o, nil
}

// ReadUID is Read for an object whose name is not known. It lists them all.
func (s *Store[T, P]) ReadUID(ctx context.Context, uid types.UID) (found P, _ error) {
	list := s.config.List.DeepCopyObject().(client.ObjectList)
	if err := s.config.Client.List(ctx, list, client.InNamespace(s.config.Namespace)); Absent(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	err := meta.EachListItemWithAlloc(list, func(item runtime.Object) error {
		if o := item.(P); o.GetUID() == uid {
			found = o
			s.remember(o)
		}
		return nil
	})
	return found, err
}

// Patch changes a copy of o, provided that o is still current. It returns the
// result, which is nil if removing a finalizer let the object go. It always
// writes, so success also proves the result fresh.
func (s *Store[T, P]) Patch(ctx context.Context, o P, change func(P)) (P, error) {
	next := o.DeepCopyObject().(P)
	change(next)
	if err := s.config.Client.Patch(ctx, next, guarded(o)); err != nil {
		return nil, err
	}
	if next.GetDeletionTimestamp() != nil && len(next.GetFinalizers()) == 0 {
		s.forget(o)
		return nil, nil
	}
	s.remember(next)
	return next, nil
}

// PatchStatus is Patch for the status. It writes nothing if nothing changes, unless
// some of the stored status could not be read: that is overwritten.
func (s *Store[T, P]) PatchStatus(ctx context.Context, o P, change func(P)) (P, error) {
	next := o.DeepCopyObject().(P)
	change(next)
	fitStatus(next)
	unread := lenient.ReportOf(o).Status
	if len(unread) == 0 && equality.Semantic.DeepEqual(o, next) {
		return o, nil
	}
	stored, err := withUnread(o, unread)
	if err != nil {
		return nil, err
	}
	if err := s.config.Client.Status().Patch(ctx, next, guarded(stored)); err != nil {
		return nil, err
	}
	s.remember(next)
	return next, nil
}

// guarded is a merge patch, which leaves fields that our types lack alone.
func guarded(o client.Object) client.Patch {
	return client.MergeFromWithOptions(o, client.MergeFromWithOptimisticLock{})
}

// Annotate sets annotations on o, however it has changed since. Nothing may rest
// on them, and only o's UID is a precondition.
func (s *Store[T, P]) Annotate(ctx context.Context, o P, annotations map[string]string) error {
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{UID: o.GetUID(), Annotations: annotations}})
	if err != nil {
		return err
	}
	next := o.DeepCopyObject().(P)
	if err = s.config.Client.Patch(ctx, next, client.RawPatch(types.MergePatchType, patch)); err == nil {
		s.remember(next)
	}
	return client.IgnoreNotFound(err)
}
