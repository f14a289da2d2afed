package power

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

const maxJournalID = 64

// ErrNoLeaveYet means that the same call may succeed later.
var ErrNoLeaveYet = errors.New("there is no leave to write yet: the medium is being ejected, or the Host is paused")

// Caller is a booted server that has shown the secret of the Host's installation.
type Caller struct {
	lease.InstallRequest
	// Fingerprint is that of the key in its request, and Enrolment is what that key would get.
	Fingerprint, Enrolment string
}

// TakeCall returns the Host's installation as it is after a call, and nil, a [lease.Refusal]
// or ErrNoLeaveYet. Store it, with a precondition, before the server gets that answer.
func TakeCall(h *v1alpha1.Host, c Caller, now time.Time) (*v1alpha1.Installation, error) {
	i := h.Spec.Installation.DeepCopy()
	refuse := func(format string, args ...any) (*v1alpha1.Installation, error) {
		return i, lease.Refusal(fmt.Sprintf(format, args...) + "; to install again, run 'hostlease-coordinator host install " + h.Name + "'")
	}
	written := i.Reached(v1alpha1.InstallWriting)
	switch {
	case i.Server != nil && (i.Server.Fingerprint != c.Fingerprint || i.Server.JournalID != string(c.Journal)):
		return refuse("the ticket is spent, by an earlier boot or another server")
	case written && c.Step == lease.InstallRebooting && c.Problem == "":
		if i.Running() {
			i.Begin(v1alpha1.InstallRebooting, metav1.NewTime(now))
		}
		return i, nil
	case !i.Running():
		return refuse("the installation has ended (%s)", cmp.Or(i.Message, string(i.State)))
	case c.Problem != "":
		failInstall(i, "The server has given up: "+c.Problem, now)
		for _, d := range c.Disks {
			i.Disks = append(i.Disks, v1alpha1.FoundDisk(d))
		}
		return i, nil
	case written && c.Step == lease.InstallWriting && !i.Reached(v1alpha1.InstallRebooting):
		return i, nil
	case written, c.Step != lease.InstallDownloading && (c.Step != lease.InstallWriting || i.Server == nil):
		return refuse("step %.32q does not follow %s", c.Step, i.Step().Name)
	}
	if why := cmp.Or(withdrawn(h), c.unfit(h, now)); why != "" {
		failInstall(i, why, now)
		return refuse("%s", i.Message)
	}
	if i.Server == nil {
		i.Server = &v1alpha1.InstalledServer{Fingerprint: c.Fingerprint, EnrollmentID: c.Enrolment, JournalID: string(c.Journal), Identity: identityOf(c.Server.Server())}
	}
	if i.Disk = cmp.Or(c.Disk, i.Disk); c.Step == lease.InstallWriting {
		i.EraseSeconds = c.EraseSeconds
		// The leave follows this step at once, so a server that dies while it waits keeps its old key.
		if s := h.Spec.Fencing; s == nil || len(s.Open) == 0 {
			i.Begin(v1alpha1.InstallDownloaded, metav1.NewTime(now))
		}
		return i, ErrNoLeaveYet
	}
	i.Begin(v1alpha1.InstallDownloading, metav1.NewTime(now))
	return i, nil
}

// unfit says why the ticket must not be spent on this caller, or returns "".
func (c Caller) unfit(h *v1alpha1.Host, now time.Time) string {
	i, known := h.Spec.Installation, serverOf(lastKnown(h).Identity)
	switch booted := c.Server.Server(); {
	case i.Server != nil:
	case unconfirmed(h):
		return notConfirmed
	case !now.Before(binding.TicketExpiry(i)):
		return "The server has called after the ticket expired"
	case c.Fingerprint == "" || c.Journal == "" || len(c.Journal) > maxJournalID || string(c.Journal) == h.Spec.JournalID:
		return "The server has no valid new key or journal. Build the medium with this release"
	case !carries(booted, i.Serial):
		return fmt.Sprintf("The server that has booted the medium (%s) does not have the serial number %s. Correct spec.serial, or boot the right server",
			binding.DescribeIdentity(identityOf(booted)), binding.Quote(i.Serial))
	case carries(known, i.Serial) && compareServers(known, booted) == otherServer:
		return fmt.Sprintf("The server that has booted the medium (%s) shares only its serial number with the Host's (%s). If the mainboard was replaced, approve it or retire the Host first",
			binding.DescribeIdentity(identityOf(booted)), binding.DescribeIdentity(identityOf(known)))
	}
	return ""
}
