package lab

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hostlease/hostlease/lab/internal/process"
	"github.com/hostlease/hostlease/lab/internal/tools"
)

// agentsPerProcess share one thread. With many more, their renewals wait behind each other's work until leases end.
const agentsPerProcess = 100

const slowLeaseLine = "leaseTTL: 10m\n"

// Crowd is a fleet of real agents, many to a process, each with its own
// certificate and connection. They have no hooks.
type Crowd struct {
	Size int
	// ProcessPerHost runs the agent's own program for each host. Set it before Grow.
	ProcessPerHost bool
	// Nice is that of the processes, since real hosts take no processor time from the coordinator or the API server.
	Nice int
	// SlowLeases gives the agents a TTL with which they hardly load the machine. Set it before Grow.
	SlowLeases bool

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
	c := &Crowd{Nice: 5, lab: l, dir: dir}
	l.t.Cleanup(c.Stop)
	return c
}

// Grow enrols and starts more hosts, up to size, and calls started after each
// batch. It does not wait for the Hosts.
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
		if c.ProcessPerHost {
			for _, config := range configs {
				c.start(tools.Agent, []string{"run", "--config=" + config})
			}
		} else {
			c.start(tools.Crowd, configs, "GOMAXPROCS=1", "GOGC=600")
		}
		started()
	}
}

func (c *Crowd) start(program tools.Program, args []string, env ...string) {
	l := c.lab
	l.t.Helper()
	d := &Daemon{lab: l, spec: process.Spec{
		Name: fmt.Sprint(filepath.Base(c.dir), "-", len(c.processes)), Dir: l.Dir,
		Path: "nice", Args: append([]string{"-n", strconv.Itoa(c.Nice), l.program(program)}, args...), Env: env,
	}}
	c.processes = append(c.processes, d)
	d.Start()
}

// configure adds to what enroll wrote, and returns the config's path.
func (c *Crowd) configure(name string) string {
	l := c.lab
	l.t.Helper()
	path := filepath.Join(c.dir, name, "agent.yaml")
	enrolled, err := os.ReadFile(path)
	l.Must(err)
	l.Must(os.Mkdir(filepath.Join(c.dir, name, "root"), 0o755))
	if c.SlowLeases {
		enrolled = append(enrolled, slowLeaseLine...)
	}
	l.Must(os.WriteFile(path, fmt.Appendf(enrolled,
		"root: root\nstateDir: state\nlistenAddress: \"\"\nnodeIP: %s\nbmc: {address: none}\n", nextHostIP()), 0o644))
	return path
}

// UseDefaultLeases ends SlowLeases. It restarts one process after the other, and calls restarted after each.
func (c *Crowd) UseDefaultLeases(restarted func()) {
	l := c.lab
	l.t.Helper()
	c.SlowLeases = false
	configs, err := filepath.Glob(filepath.Join(c.dir, "*", "agent.yaml"))
	l.Must(err)
	for _, path := range configs {
		config, err := os.ReadFile(path)
		l.Must(err)
		l.Must(os.WriteFile(path, bytes.Replace(config, []byte(slowLeaseLine), nil, 1), 0o644))
	}
	for _, d := range c.processes {
		d.Stop()
		d.Start()
		restarted()
	}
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
