// Package install makes the tickets of 'host install', and answers the servers that have booted with one.
//
// It only notes their calls on the Host. The loop gives the leave to write.
package install

import (
	"context"
	"crypto/hmac"
	"errors"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/power"
	"github.com/hostlease/hostlease/coordinator/internal/pki"
	"github.com/hostlease/hostlease/coordinator/internal/store"
	"github.com/hostlease/hostlease/lease"
)

// leaveBackoff holds a call for about 3 s, since the leave usually follows at once.
var leaveBackoff = wait.Backoff{Steps: 7, Duration: 50 * time.Millisecond, Factor: 2}

// errUnknown is also the answer to a wrong secret, which so learns nothing.
var errUnknown = errors.New("the gate knows no such ticket: its Host is gone or restored, or has a later installation; run 'hostlease-coordinator host install' again")

const errUnsealed lease.Refusal = "the Host's request.install.sealedImage cannot be opened; remove the request, and run 'hostlease-coordinator host install' again"

// Ticket returns that of the Host's installation.
func Ticket(h *v1alpha1.Host, ca *pki.Authority, gateURLs []string) lease.Ticket {
	i := h.Spec.Installation
	return lease.Ticket{
		Version: lease.TicketVersion, Host: h.Name, Installation: lease.RequestID(i.ID), Serial: i.Serial, Network: binding.NetworkOf(i.Network),
		Expires: binding.TicketExpiry(i).UTC(), URLs: gateURLs, Pin: ca.Pin(), Secret: ca.TicketSecret(i.HostUID, i.ID),
	}
}

// Service answers the servers of one namespace.
type Service struct {
	// Client must have no cache.
	Client    client.Client
	Namespace string
}

// Answer is a gate.InstallFunc.
func (s Service) Answer(ctx context.Context, trust *pki.Trust, call lease.InstallCall) lease.InstallAnswer {
	var job *lease.InstallJob
	early := func(err error) bool { return errors.Is(err, power.ErrNoLeaveYet) }
	err := retry.OnError(leaveBackoff, early, func() (err error) {
		job, err = s.take(ctx, trust, call)
		return err
	})
	switch refusal, refused := errors.AsType[lease.Refusal](err); {
	case err == nil:
		return lease.InstallAnswer{Job: job}
	case refused:
		return lease.InstallAnswer{Refused: string(refusal)}
	case errors.Is(err, errUnknown), store.Absent(err):
		return lease.InstallAnswer{Refused: errUnknown.Error(), UnknownTicket: true}
	case early(err):
		return lease.InstallAnswer{Later: err.Error()}
	}
	slog.Warn("a server's install cannot go on yet", "host", call.Host, "error", err)
	return lease.InstallAnswer{Later: "the coordinator cannot use the Kubernetes API; its log says why"}
}

func (s Service) take(ctx context.Context, trust *pki.Trust, call lease.InstallCall) (*lease.InstallJob, error) {
	if len(validation.IsDNS1123Subdomain(call.Host)) > 0 {
		return nil, errUnknown
	}
	caller := power.Caller{InstallRequest: call.Request}
	key, err := pki.ParseHostKey(call.Request.CSR)
	if err == nil { // a server may give up before it has a key
		caller.Fingerprint = key.Fingerprint
	}
	var verdict error
	h, err := store.Edit(ctx, s.Client, retry.DefaultBackoff, client.ObjectKey{Namespace: s.Namespace, Name: call.Host}, &v1alpha1.Host{}, func(h *v1alpha1.Host) error {
		before := h.Spec.Installation
		if before == nil || !hmac.Equal(call.Secret, trust.TicketSecret(h.UID, before.ID)) {
			return errUnknown
		}
		if binding.Paused(h) && !before.Reached(v1alpha1.InstallWriting) {
			return power.ErrNoLeaveYet
		}
		caller.Enrolment = trust.Revoked.SuccessorOf(pki.Identity{Host: h.Name, Enrolment: before.Replaces}, key).Enrolment
		if h.Spec.Installation, verdict = power.TakeCall(h, caller, time.Now()); !equality.Semantic.DeepEqual(before, h.Spec.Installation) {
			h.Spec.Revise()
		}
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case verdict != nil:
		return nil, verdict
	case call.Request.Problem != "":
		return &lease.InstallJob{Now: time.Now()}, nil
	}
	i := h.Spec.Installation
	// The Host has ceased to name the old key. With this, no restored Host lets it in either.
	old := pki.Identity{Host: h.Name, Enrolment: i.Replaces}
	if call.Request.Step == lease.InstallWriting && old.Enrolment != "" && !trust.Revoked.Covers(old) {
		var revoked pki.Revocations
		revoked.Add(old)
		if err := revoked.Store(ctx, s.Client, s.Namespace); err != nil {
			return nil, err
		}
	}
	job := jobOf(h, trust)
	if call.Request.Step == lease.InstallDownloading { // its request stands, or the call was refused
		terms := h.Spec.Request.Install
		job.Format, job.EraseDisks = lease.Format(terms.Format), terms.EraseDisks
		if job.Image, err = trust.ImageSecret(h.UID).Open(lease.RequestID(i.ID), terms.SealedImage); err != nil {
			return nil, errUnsealed
		}
	}
	job.Certificate, err = trust.SignHost(pki.Identity{Host: h.Name, Enrolment: i.Server.EnrollmentID}, key)
	return job, err
}

func jobOf(h *v1alpha1.Host, trust *pki.Trust) *lease.InstallJob {
	i := h.Spec.Installation
	d := i.SystemDisk
	return &lease.InstallJob{
		Now: time.Now(), CA: trust.PEM, URLs: trust.GateURLs, SecureErase: binding.ErasesSecurely(h),
		SystemDisk: lease.DiskHint{DeviceName: d.DeviceName, SerialNumber: d.SerialNumber, WWN: d.WWN, Model: d.Model, MinBytes: int64(d.MinSizeGigabytes) << 30, Rotational: d.Rotational},
		WipeDisks:  i.Keeps.WipeDisks, KeptFor: lease.Pool(i.Keeps.KeptFor), LastTenant: (*lease.Tenant)(i.Keeps.LastTenant),
	}
}
