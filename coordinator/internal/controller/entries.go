package controller

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/hostlease/hostlease/lease"
)

// entriesIO implements [reconcile.Entries].
type entriesIO struct {
	*lease.Mirror
	own secrets
}

func (e entriesIO) Secret(name string) *corev1.Secret { return e.own.Get(name) }
