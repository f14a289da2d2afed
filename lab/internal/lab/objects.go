package lab

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/lab/internal/cluster"
)

// Meta names an object in the lab's namespace.
func (l *Lab) Meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: l.Namespace, Name: name}
}

// home is the cluster that holds objects of this kind.
func (l *Lab) home(kind client.Object) *cluster.Cluster {
	if _, isNode := kind.(*corev1.Node); isNode {
		return l.Workload
	}
	return l.Cluster
}

// clientFor acts on objects of this kind as the lab's account.
func (l *Lab) clientFor(kind client.Object) client.Client {
	if _, isNode := kind.(*corev1.Node); isNode {
		return l.Workload.Client
	}
	return l.client
}

// Create creates an object.
func (l *Lab) Create(object client.Object) {
	l.t.Helper()
	l.Must(l.clientFor(object).Create(l.t.Context(), object))
}

// Delete asks for an object's deletion, if it exists, and does not wait.
func (l *Lab) Delete(object client.Object) {
	l.t.Helper()
	l.Must(client.IgnoreNotFound(l.clientFor(object).Delete(l.t.Context(), object)))
}

// Pointer is a pointer to a Kubernetes object of type O.
type Pointer[O any] interface {
	*O
	client.Object
}

// Get reads an object from the API server, or returns nil if there is none.
// It looks in the lab's namespace if the kind has one.
func Get[O any, P Pointer[O]](l *Lab, name string) P {
	l.t.Helper()
	object := P(new(O))
	err := l.clientFor(object).Get(l.t.Context(), client.ObjectKey{Namespace: l.Namespace, Name: name}, object)
	if apierrors.IsNotFound(err) {
		return nil
	}
	l.Must(err)
	return object
}

// Edit changes an existing object, and starts over on a conflict.
func Edit[O any, P Pointer[O]](l *Lab, name string, change func(P)) {
	l.t.Helper()
	for {
		object := Get[O, P](l, name)
		if object == nil {
			l.t.Fatalf("edit %T %s: it does not exist", object, name)
		}
		change(object)
		if err := l.clientFor(object).Update(l.t.Context(), object); !apierrors.IsConflict(err) {
			l.Must(err)
			return
		}
	}
}

// Events returns the Events in the lab's namespace.
func (l *Lab) Events() []corev1.Event {
	l.t.Helper()
	var events corev1.EventList
	l.Must(l.Cluster.Client.List(l.t.Context(), &events, client.InNamespace(l.Namespace)))
	return events.Items
}

// WaitEvent waits for an Event that matches.
func (l *Lab) WaitEvent(what string, match func(corev1.Event) bool) {
	l.t.Helper()
	l.Wait("an Event "+what, func() bool { return slices.ContainsFunc(l.Events(), match) })
}
