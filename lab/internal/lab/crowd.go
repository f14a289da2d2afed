package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hostlease/hostlease/lab/internal/process"
	"github.com/hostlease/hostlease/lab/internal/tools"
)

// agentsPerProcess stays well within the usual limit on open files.
const agentsPerProcess = 500

// Crowd is a fleet of real agents, many to a process, each with its own
// certificate and connection. They have the default lease TTL and no hooks.
type Crowd struct {
	Size int

	lab       *Lab
	dir       string
	processes []*Daemon
}

// NewCrowd returns an empty Crowd. Its folders are in memory: real hosts do not
// share a disk with the API server.
func (l *Lab) NewCrowd() *Crowd {
	l.t.Helper()
	dir, err := os.MkdirTemp("/dev/shm", "hostlease-crowd-")
	l.Must(err)
	c := &Crowd{lab: l, dir: dir}
	l.t.Cleanup(c.Stop)
	return c
}

// Grow enrols and starts more hosts, up to size, and calls started after each
// process. It does not wait for the Hosts.
func (c *Crowd) Grow(size int, started func()) {
	l := c.lab
	l.t.Helper()
	for c.Size < size {
		var names, configs []string
		for ; c.Size < size && len(names) < agentsPerProcess; c.Size++ {
			names = append(names, fmt.Sprintf("%s-%d", l.Namespace, c.Size))
		}
		if result := l.CoordinatorCommand(slices.Concat([]string{"enroll", "--out=" + c.dir}, names)...); result.ExitCode != 0 {
			l.t.Fatalf("enrol %d hosts: %s", len(names), result.Stderr)
		}
		for _, name := range names {
			configs = append(configs, c.configure(name))
		}
		d := &Daemon{lab: l, spec: process.Spec{
			Name: fmt.Sprint("crowd-", len(c.processes)), Dir: l.Dir,
			// Real hosts take no processor time from the coordinator or the API server.
			Path: "nice", Args: append([]string{"-n", "5", l.program(tools.Crowd)}, configs...), Env: []string{"GOMAXPROCS=1", "GOGC=300"},
		}}
		c.processes = append(c.processes, d)
		d.Start()
		started()
	}
}

// configure adds to what enroll wrote, and returns the config's path.
func (c *Crowd) configure(name string) string {
	l := c.lab
	l.t.Helper()
	path := filepath.Join(c.dir, name, "agent.yaml")
	enrolled, err := os.ReadFile(path)
	l.Must(err)
	l.Must(os.Mkdir(filepath.Join(c.dir, name, "root"), 0o755))
	l.Must(os.WriteFile(path, fmt.Appendf(enrolled,
		"root: root\nstateDir: state\nlistenAddress: \"\"\nnodeIP: %s\nbmc: {address: none}\n", nextHostIP()), 0o644))
	return path
}

// Disconnections counts how often an agent has said that it lost its lease or its link.
func (c *Crowd) Disconnections() (n int) {
	for _, d := range c.processes {
		n += strings.Count(d.Log(), `msg="Not ready"`)
	}
	return n
}

// Stop kills the agents and removes their folders.
func (c *Crowd) Stop() {
	for _, d := range c.processes {
		d.Kill()
	}
	c.lab.Must(os.RemoveAll(c.dir))
}
