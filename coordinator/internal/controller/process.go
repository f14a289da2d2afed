package controller

import (
	"context"
	"log/slog"
	"time"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/reconcile"
	"github.com/hostlease/hostlease/lease"
)

// processIO implements [reconcile.Process].
type processIO struct{ *Controller }

func (processIO) Now() time.Time { return time.Now() }
func (processIO) NewID() string  { return uuid.NewString() }

func (c processIO) Go(ctx context.Context, write func(context.Context)) {
	c.writeSlots <- struct{}{}
	go func() {
		defer func() { <-c.writeSlots }()
		bounded, cancel := context.WithTimeout(ctx, passTimeout)
		defer cancel()
		write(bounded)
	}()
}

func (c processIO) WakeScheduler(after time.Duration) {
	if after == 0 {
		c.scheduler.wake()
	} else {
		time.AfterFunc(after, c.scheduler.wake)
	}
}

func logged(k binding.Key) string {
	if k.Kind == binding.HostKind {
		return "Host/" + k.Name
	}
	return "Machine/" + k.Name
}

func (c processIO) Record(k binding.Key, bindingID string, step binding.Step) {
	c.metrics.steps.WithLabelValues(string(step.Action)).Inc()
	if step.Failure != nil && step.Failure.Reason == v1alpha1.ReasonProvisioningFailed {
		c.metrics.failedBootstraps.Inc()
	}
	log := slog.With("object", logged(k), "binding", bindingID)
	switch {
	case step.Fencer != nil:
		log = log.With("verb", step.Order.Verb(), "fencer", step.Fencer.Name, "attempt", lease.RequestOf(step.Order))
	case step.Order != nil:
		log = log.With("verb", step.Order.Verb())
	case step.Remediation != nil:
		log = log.With("step", step.Remediation.Step, "try", step.Remediation.Try)
	case step.Binding != nil:
		log = log.With("stage", step.Binding.Stage, "machine", step.Binding.Machine.Name)
	case step.Event != nil:
		log = log.With("reason", step.Event.Reason)
	}
	log.Info(string(step.Action))
}

// Announce keeps to the first line. What follows is a script's output, which
// may show secrets and belongs in the object's status alone.
func (c processIO) Announce(subject runtime.Object, e binding.Event) {
	kind := corev1.EventTypeNormal
	if e.Warning {
		kind = corev1.EventTypeWarning
	}
	headline := lease.Headline(e.Message)
	if headline != e.Message {
		headline += "; the status has its output"
	}
	c.events.Event(subject, kind, e.Reason, headline)
}

// Complain tells of an error that is not routine.
func (c processIO) Complain(ctx context.Context, what string, err error) {
	if ctx.Err() == nil && !reconcile.Outdated(err) {
		c.metrics.errors.Inc()
		slog.Error("cannot "+what+"; will try again", "error", err)
	}
}
