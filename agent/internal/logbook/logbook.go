// Package logbook keeps what the steps of the last two bindings did and printed, for 'host logs'.
//
// It copies their output into memory before cleaning removes it, so a clean
// host's disk has none. A new agent finds again what is still on disk.
package logbook

import (
	"slices"
	"sync"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/runner"
	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/imaging/firstboot"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/lease"
)

// maxFailureBytes keeps a whole log's failures within one answer.
const maxFailureBytes = 1 << 10

var stepNames = map[journal.Phase]string{
	journal.Refused:            "check",
	journal.ProvisionHook:      "provision hook",
	journal.Bootstrap:          "bootstrap",
	journal.Download:           "image download",
	journal.Staged:             "wait for the order to reinstall",
	journal.Reinstall:          "reinstall",
	journal.FirstBoot:          "first boot",
	journal.ProvisioningFailed: "provisioning",
	journal.DeprovisionHook:    "deprovision hook",
	journal.Removal:            "cleaning",
	journal.Reboot:             "reboot",
	journal.CleaningFailed:     "cleaning",
}

// Book is ready to use as it is.
type Book struct {
	mu     sync.Mutex
	config *config.Config
	// logs has the latest last. That is the job's, unless the host is free.
	logs []lease.Log
	job  journal.Job
	// sources are the steps of the latest log, whose output may still grow.
	sources []journal.Job
	failed  lease.StepID
}

// Observe takes in the journal, before its step starts. It returns the last step that failed or was cancelled.
func (b *Book) Observe(c *config.Config, s journal.State) (failed lease.StepID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	before, job := b.job, s.Job
	if b.config, b.job = c, job; job == before {
		return b.failed
	}
	if job.Phase.Cleaning() {
		b.copyOutput()
	}
	if before.Phase.Working() && stepID(before) != stepID(job) {
		b.end(before, outcome(before, job))
	}
	switch {
	case job.Phase == journal.Free:
		b.sources = nil
	case before.Phase == journal.Free || before.Binding != job.Binding:
		b.open(s)
	}
	if job.Phase.Working() {
		b.add(job)
		b.latest().Running = stepID(job)
	}
	return b.failed
}

// MarkFailed takes the coordinator's word that the present binding's steps came to nothing.
func (b *Book) MarkFailed(binding lease.BindingID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.job.Binding == binding && len(b.sources) > 0 {
		b.failed = stepID(b.sources[len(b.sources)-1])
	}
}

// Read returns the logs as they are now, oldest first.
func (b *Book) Read() []lease.Log {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.copyOutput()
	return slices.Clone(b.logs)
}

func stepID(step journal.Job) lease.StepID { return lease.StepID(runner.Name(step)) }

// outcome is why a step failed, given the job that followed it, or "".
func outcome(step, next journal.Job) string {
	switch {
	case next.ID == step.ID:
		return next.Failure
	case next.Phase == journal.Free && step.Phase.Cleaning():
		return ""
	}
	return "it was cancelled by the order to clean the host"
}

func (b *Book) latest() *lease.Log { return &b.logs[len(b.logs)-1] }

// open begins a binding's log, with the steps that an earlier agent ran.
func (b *Book) open(s journal.State) {
	job, tenant := s.Job, s.Job.Tenant
	if cleans := job.Phase.Cleaning() || job.Phase == journal.CleaningFailed; cleans && job.Binding != "" && s.LastTenant != nil {
		tenant = *s.LastTenant
	}
	// A tenant has root, and so could read the agent's memory.
	b.logs = slices.DeleteFunc(b.logs, func(l lease.Log) bool { return l.Tenant != tenant || l.Binding == job.Binding })
	b.logs = slices.Delete(b.logs, 0, max(0, len(b.logs)+1-lease.KeptLogs))
	b.logs, b.sources = append(b.logs, lease.Log{Binding: job.Binding, Machine: job.Machine, Tenant: tenant}), nil
	for _, step := range b.earlierSteps(job) {
		b.add(step)
	}
	if job.Failure != "" && !job.Phase.Working() {
		if len(b.sources) == 0 {
			b.add(job)
		}
		b.end(b.sources[len(b.sources)-1], job.Failure)
	}
}

// earlierSteps are those of the job that have left output on disk.
func (b *Book) earlierSteps(job journal.Job) (steps []journal.Job) {
	for try := range job.FailedTries + 1 {
		for _, phase := range []journal.Phase{journal.ProvisionHook, journal.Bootstrap, journal.DeprovisionHook} {
			if step := (journal.Job{ID: job.ID, Phase: phase, FailedTries: try}); runner.For(b.config).Has(runner.Name(step)) {
				steps = append(steps, step)
			}
		}
	}
	if ran := job.Phase == journal.Provisioned || job.Phase == journal.ProvisioningFailed; ran && !job.Adopted && firstboot.Installed(b.config) {
		steps = append(steps, journal.Job{ID: job.ID, Phase: journal.FirstBoot})
	}
	return steps
}

func (b *Book) add(step journal.Job) {
	if !slices.ContainsFunc(b.sources, func(known journal.Job) bool { return stepID(known) == stepID(step) }) {
		b.sources = append(b.sources, step)
		b.note(step, lease.LogStep{})
	}
}

func (b *Book) end(step journal.Job, failure string) {
	b.latest().Running = ""
	if failure != "" {
		b.note(step, lease.LogStep{Failure: lease.Message(lease.Headline(failure), maxFailureBytes)})
		b.failed = stepID(step)
	}
}

// note adds news of a step to the latest log.
func (b *Book) note(step journal.Job, news lease.LogStep) {
	news.ID, news.Name = stepID(step), stepNames[step.Phase]
	l := *b.latest()
	l.Steps = []lease.LogStep{news}
	*b.latest() = b.latest().Merge(l)
}

// copyOutput keeps the earlier copy of what cannot be read.
func (b *Book) copyOutput() {
	for _, step := range b.sources {
		var news lease.LogStep
		if step.Phase == journal.FirstBoot {
			news.Offset, news.Output = firstboot.Output(b.config, lease.StepLogBytes)
		} else {
			runs, name := runner.For(b.config), runner.Name(step)
			news.Started = runs.Started(name)
			news.Offset, news.Output, _ = runs.Output(name, lease.StepLogBytes)
		}
		if len(news.Output) > 0 {
			b.note(step, news)
		}
	}
}
