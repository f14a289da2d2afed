// Package decide holds the agent's decisions: what an order or the end of a
// step makes of the journal, and what the host then reports.
//
// Nothing here does I/O or reads a clock. The caller saves the state that it
// gets back before it reports or acts on it.
package decide

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/lease"
)

// remembered bounds the lists of finished bindings and requests.
const remembered = 128

// ImageOnly is what is said of a host with [Facts.Imaged].
const ImageOnly = "takes only Machines with an image, since its system has an earlier one's users and secrets"

// Facts are what the agent knows.
type Facts struct {
	// Journal has no ID while Damage is set.
	Journal journal.State
	// Damage is why the journal cannot be read, and Unwritable why it cannot
	// be written.
	Damage, Unwritable error
	// NoReserve is why stateDir may not take the journal of a next Machine.
	NoReserve error
	// Evidence names the kubelet credentials and etcd data on a free host.
	Evidence []string
	// Uncleanable is why the host could not be cleaned after a Machine, with the
	// remedy. It counts only on a free host.
	Uncleanable string
	// Leftovers are what cleaning could not undo, one line each.
	Leftovers []string
	// BadData is why the bootstrap data of the order at hand cannot be applied.
	BadData error
	// Room is zero without image.disk, or while NoRoom says what is wrong with it.
	Room   lease.Room
	NoRoom error
	// Imaged says that the running system came from a Machine's image.
	Imaged bool
	// Progress is how far a download has come.
	Progress string

	BMC  lease.BMC
	BIOS BIOSFacts
	// AwaitingBMC holds for the first moments, until the BMC has answered.
	// GoingDown holds for a while after a power command was accepted, and ShutDown says that it was a shutdown.
	AwaitingBMC, GoingDown, ShutDown bool

	HasProvisionHook, HasDeprovisionHook bool
	// HoldsBMCPasswords is as in [lease.Claim].
	HoldsBMCPasswords bool
}

// Fresh is what a decision cannot make for itself.
type Fresh struct {
	Now     time.Time
	Job     journal.JobID
	Journal lease.JournalID
	BootID  journal.BootID
}

// OnOrder returns the state that answers an order. One that changes nothing
// was a repeat, or cannot be obeyed. A damaged journal is replaced only by a
// state with an ID.
func OnOrder(f Facts, order lease.Order, fresh Fresh) journal.State {
	if f.Journal.Job.Phase == journal.Reinstall {
		return f.Journal // it is on its way into the new system, where the order comes again
	}
	if f.Journal.Job.Phase == journal.EraseSystem {
		return f.Journal
	}
	switch o := order.(type) {
	case lease.CleanOrder:
		return onClean(f, o, fresh)
	case lease.PowerOrder:
		return onPower(f, o, fresh)
	}
	if f.Damage != nil {
		return f.Journal // nobody can tell what was started
	}
	switch o := order.(type) {
	case lease.ProvisionOrder:
		return onProvision(f, o, fresh)
	case lease.AdoptOrder:
		return bind(f, o.Tenancy, journal.Job{ID: fresh.Job, Phase: journal.Provisioned, Adopted: true}, "")
	case lease.WriteImageOrder:
		return onWriteImage(f.Journal, o)
	case lease.DeprovisionOrder:
		return onDeprovision(f, o, fresh)
	case lease.EraseOrder:
		return onErase(f, o, fresh)
	case lease.BIOSOrder:
		return onBIOS(f.Journal, o)
	case lease.ChallengeOrder:
		f.Journal.Answered = o.Request
	}
	return f.Journal
}

func onProvision(f Facts, o lease.ProvisionOrder, fresh Fresh) journal.State {
	job := journal.Job{ID: fresh.Job, Phase: journal.Bootstrap, Format: o.Format}
	if o.Verb() == lease.Reinstall {
		job.Phase = journal.Download
	} else if f.HasProvisionHook {
		job.Phase = journal.ProvisionHook
	}
	return bind(f, o.Tenancy, job, provisionRefusal(f, o))
}

func provisionRefusal(f Facts, o lease.ProvisionOrder) string {
	switch hasImage := o.Verb() == lease.Reinstall; {
	case len(f.Evidence) > 0:
		return inUse(f.Evidence)
	case f.Imaged && !hasImage:
		return "the host " + ImageOnly + "; delete the Machine"
	case f.BadData != nil:
		return f.BadData.Error()
	case o.Format == lease.CloudConfig, o.Format == lease.CloudInit, o.Format == lease.Ignition && hasImage:
	case o.Format != lease.Script || !bytes.HasPrefix(o.Bootstrap, []byte("#!")):
		return "the bootstrap data is not a script; start it with a line such as #!/bin/sh, or use cloud-config"
	}
	return ""
}

// bind gives a free host the job for a Machine, or records why it is refused.
func bind(f Facts, t lease.Tenancy, job journal.Job, refusal string) journal.State {
	s := f.Journal
	switch {
	case s.Job.Phase != journal.Free:
		return s
	case f.GoingDown: // the power cut would kill a bootstrap, which cannot be repeated; the order comes again
		return s
	case slices.Contains(s.Finished, t.Binding):
		refusal = fmt.Sprintf("binding %s has already ended on this host; delete the Machine", t.Binding)
	case s.KeptFor != "" && s.KeptFor != t.Pool:
		refusal = "the host keeps another pool's data; delete the Machine" // unnamed, as it may be another team's
	}
	job.Binding, job.Machine, job.ProviderID, job.KubernetesVersion = t.Binding, t.Machine, t.ProviderID, t.KubernetesVersion
	job.Tenant, job.HostReuse = lease.Tenant{Namespace: t.Namespace}, t.HostReuse || s.KeptFor != ""
	if refusal != "" {
		job.Phase, job.Adopted, job.Failure = journal.Refused, false, message("nothing was run: "+lease.Printable(refusal))
	} else if !job.Phase.Staging() {
		s.LastTenant = new(job.Tenant)
	}
	s.BIOS.Settled = false // what the tenant changes is put right after it
	if s.Job = job; s.Deprovisioned == t.Binding {
		s.Deprovisioned = "" // or its release would look answered, and never come
	}
	return s
}

func onWriteImage(s journal.State, o lease.WriteImageOrder) journal.State {
	if s.Job.Phase == journal.Staged && s.Job.Binding == o.Binding {
		s.Job.Phase = journal.Reinstall
	}
	return s
}

func onDeprovision(f Facts, o lease.DeprovisionOrder, fresh Fresh) journal.State {
	s, b := f.Journal, o.Binding
	switch phase := s.Job.Phase; {
	case s.Job.Binding != b:
		return finish(s, b) // never started, or undone already
	case phase == journal.Refused, phase.Staging():
		s.Job = journal.Job{}
		return finish(s, b)
	case phase.Cleaning() || phase == journal.CleaningFailed:
		return s
	}
	if s.Job = cleaningJob(f, fresh); o.KeepFor != "" {
		s.Job.KeepDisks, s.KeptFor = true, o.KeepFor
	}
	return s
}

// answerOld answers a one-shot order that has been taken before, or has lapsed.
func answerOld(s journal.State, o lease.OneShot, fresh Fresh) (journal.State, bool) {
	if i := slices.IndexFunc(s.Requests, hasID(o.Request)); i >= 0 {
		return answer(s, s.Requests[i]), true
	}
	if fresh.Now.After(o.Expires) {
		return answer(s, lease.RequestResult{ID: o.Request, Outcome: lease.Refused, Message: fmt.Sprintf(
			"the order lapsed at %s, and this host's clock says %s; check the clock and order it again",
			o.Expires.UTC().Format(time.RFC3339), fresh.Now.UTC().Format(time.RFC3339))}), true
	}
	return s, false
}

func onClean(f Facts, o lease.CleanOrder, fresh Fresh) journal.State {
	s := f.Journal
	if answered, ok := answerOld(s, o.OneShot, fresh); ok {
		return answered
	}
	if s.Job.Phase.Cleaning() || s.Job.Phase.Erasing() {
		s = answer(s, lease.RequestResult{ID: s.Job.Request, Outcome: lease.Failed, Message: "a later order took its place"})
	}
	s.ID = cmp.Or(s.ID, fresh.Journal)
	if s.Job = cleaningJob(f, fresh); o.KeepFor != "" {
		s.Job.KeepDisks, s.KeptFor = true, cmp.Or(s.KeptFor, o.KeepFor)
	}
	s.Job.Request, s.Job.RequestBinding = o.Request, o.Binding
	s.Job.Binding = cmp.Or(s.Job.Binding, o.Binding)
	return answer(s, lease.RequestResult{ID: o.Request, Outcome: lease.Running})
}

// cleaningJob keeps the names of the job that it undoes, for the hook.
func cleaningJob(f Facts, fresh Fresh) journal.Job {
	old := f.Journal.Job
	job := journal.Job{
		ID: fresh.Job, Phase: journal.Removal, Binding: old.Binding,
		Machine: old.Machine, ProviderID: old.ProviderID, KubernetesVersion: old.KubernetesVersion, Adopted: old.Adopted,
	}
	if f.HasDeprovisionHook {
		job.Phase = journal.DeprovisionHook
	}
	return job
}

// finish records that nothing is left of a binding, if there is one.
func finish(s journal.State, b lease.BindingID) journal.State {
	if b != "" {
		s.Deprovisioned = b
		s.Finished = remember(s.Finished, b, func(other lease.BindingID) bool { return other == b })
	}
	return s
}

// answer makes r the reported result, if it is for a request.
func answer(s journal.State, r lease.RequestResult) journal.State {
	if r.ID != "" {
		r.Message = message(r.Message)
		s.Requests = remember(s.Requests, r, hasID(r.ID))
	}
	return s
}

func hasID(id lease.RequestID) func(lease.RequestResult) bool {
	return func(r lease.RequestResult) bool { return r.ID == id }
}

// remember returns a bounded copy of list that ends with item, in place of the
// entries that are the same.
func remember[T comparable](list []T, item T, same func(T) bool) []T {
	list = append(slices.DeleteFunc(slices.Clone(list), same), item)
	return list[max(0, len(list)-remembered):]
}
