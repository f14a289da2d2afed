package fence

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/power/fence/mediaserver"
	"github.com/hostlease/hostlease/lease"
)

// A power order waits at most yieldLimit for a medium to be taken back, and the agent's exit exitLimit.
const (
	yieldLimit = 10 * time.Second
	exitLimit  = 5 * time.Second
)

var (
	errEjected   = errors.New("an eject order ended it")
	errPreempted = errors.New("an order to power the host ended the installation; order it again")
)

// installer runs a Fencer's installs and ejects, each in its host's goroutine.
type installer struct {
	fencer *Fencer
	// Media are built from root, in scratch, and one at a time.
	root, scratch string
	building      chan struct{}
	server        mediaserver.Server
	// jobs is guarded by the Fencer's mutex.
	jobs map[string]*job
}

// job is an InstallOrder or an EjectOrder that was started.
type job struct {
	order lease.Order
	guard Guard
	// stopped ends an install, and overdue the taking back of its medium.
	stopped, overdue context.Context
	stop             context.CancelCauseFunc
	abandon          context.CancelFunc
	// next waits for the job's end.
	next *order
}

func newInstaller(f *Fencer, c *config.Config) *installer {
	return &installer{
		fencer: f, root: c.Root, scratch: filepath.Join(c.StateDir, "boot-media"), building: make(chan struct{}, 1),
		server: mediaserver.Server{Port: c.MediaPort}, jobs: map[string]*job{},
	}
}

// sweep removes what a crash in mid-build left behind.
func (in *installer) sweep() {
	if err := os.RemoveAll(in.scratch); err != nil {
		in.fencer.log.Warn("An unfinished boot medium stays", "error", err)
	}
}

// dispatch passes on an order that the State has seen. The caller holds the mutex.
func (in *installer) dispatch(o lease.Order, guard Guard, start bool) {
	switch o := o.(type) {
	case lease.InstallOrder:
		if start {
			in.start(o.Target, o, guard)
		}
	case lease.EjectOrder:
		if start {
			in.start(o.Target, o, guard)
		} else if in.fencer.state.Interruption(o.Target) == o {
			in.jobs[o.Target].stop(errEjected)
		}
	case lease.FenceOrder:
		if j := in.jobs[o.Target]; start && j != nil {
			j.next = &order{o, guard}
			j.stop(errPreempted)
			time.AfterFunc(yieldLimit, j.abandon)
		} else if start {
			in.fencer.orders[o.Target] <- order{o, guard}
		}
	}
}

func (in *installer) start(host string, o lease.Order, guard Guard) {
	j := &job{order: o, guard: guard}
	j.stopped, j.stop = context.WithCancelCause(context.Background())
	j.overdue, j.abandon = context.WithCancel(context.Background())
	in.jobs[host] = j
	in.fencer.orders[host] <- order{} // it only wakes the goroutine
}

// attend carries out the host's job.
func (in *installer) attend(ctx context.Context, link *Link) {
	f, host := in.fencer, link.Entry.Host
	f.mu.Lock()
	j := in.jobs[host]
	f.mu.Unlock()
	defer context.AfterFunc(ctx, func() {
		j.stop(errors.New("the fencer stopped"))
		time.AfterFunc(exitLimit, j.abandon)
	})()
	log := f.log.With("host", host, "attempt", lease.RequestOf(j.order))
	log.Warn("Using another host's virtual media", "verb", j.order.Verb())
	var heard lease.Target
	switch o := j.order.(type) {
	case lease.InstallOrder:
		heard = (&install{installer: in, job: j, link: link, InstallOrder: o}).run()
	case lease.EjectOrder:
		var stayed error
		heard, stayed = in.takeBack(j, link, true)
		heard.Attempt = MediaResult(o.Request, nil, stayed)
	}
	log.Info("The attempt has ended", "outcome", heard.Attempt.Outcome, "message", heard.Attempt.Message)
	in.post(heard)
}

// post ends the host's job if that is answered.
func (in *installer) post(heard lease.Target) {
	f := in.fencer
	f.mu.Lock()
	defer f.mu.Unlock()
	f.state.OnHeard(heard)
	if j := in.jobs[heard.Host]; heard.Attempt.ID != "" {
		if delete(in.jobs, heard.Host); j.next != nil {
			f.orders[heard.Host] <- *j.next
		}
	}
	select {
	case f.news <- struct{}{}:
	default:
	}
}
