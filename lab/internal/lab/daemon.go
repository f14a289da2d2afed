package lab

import (
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"

	"github.com/hostlease/hostlease/lab/internal/process"
)

// exitAtOnce spares a program with the race detector its pause at exit.
const exitAtOnce = "GORACE=atexit_sleep_ms=0"

// Daemon is a program that a test can stop, pause and start again.
type Daemon struct {
	lab      *Lab
	spec     process.Spec
	current  atomic.Pointer[process.Process] // a proxy may call Kill
	restarts int
}

// Start runs the program, which must not be running.
func (d *Daemon) Start() {
	d.lab.t.Helper()
	d.start(d.spec)
}

func (d *Daemon) start(spec process.Spec) {
	d.lab.t.Helper()
	if d.Running() {
		d.lab.t.Fatalf("start %s in %s: it is running", spec.Name, spec.Dir)
	}
	spec.Env = append(slices.Clone(spec.Env), exitAtOnce)
	p, err := process.Start(spec)
	d.lab.Must(err)
	d.current.Store(p)
	go func() {
		<-p.Exited()
		if d.log().Crash() != "" {
			d.lab.crashed.Store(true)
		}
		d.lab.changes.notify()
	}()
}

// Running reports whether the program was started and has not ended.
func (d *Daemon) Running() bool {
	p := d.current.Load()
	return p != nil && p.Running()
}

// Supervise has the lab's waits start the program again after each SIGKILL,
// as systemd or a Deployment would.
func (d *Daemon) Supervise() { d.lab.supervised = append(d.lab.supervised, d) }

// Restarts counts how often Supervise had to act.
func (d *Daemon) Restarts() int { return d.restarts }

func (l *Lab) restartKilled() {
	l.t.Helper()
	for _, d := range l.supervised {
		if d.current.Load().Killed() {
			d.restarts++
			d.Start()
		}
	}
}

// Stop sends SIGTERM and waits for the program to end.
func (d *Daemon) Stop() {
	d.lab.t.Helper()
	d.current.Load().Signal(syscall.SIGTERM)
	d.lab.Wait(d.spec.Name+" to end on SIGTERM", func() bool { return !d.Running() })
}

// Kill ends the program with SIGKILL. Any goroutine may call it.
func (d *Daemon) Kill() { d.current.Load().Kill() }

// Pause freezes the program until Resume.
func (d *Daemon) Pause() { d.current.Load().Pause() }

// Resume undoes Pause.
func (d *Daemon) Resume() { d.current.Load().Resume() }

// Log returns the output of all the program's runs.
func (d *Daemon) Log() string { return d.log().Text }

func (d *Daemon) log() process.Log {
	return process.ReadLog(filepath.Join(d.spec.Dir, d.spec.Name+".log"))
}
