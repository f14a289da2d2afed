// Package bmcs tests the agent's command line and package bmc against BMCs on
// loopback. It needs no Kubernetes.
package bmcs

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/hostlease/hostlease/lab/internal/process"
	"github.com/hostlease/hostlease/lab/internal/tools"
)

// agent is the path of hostlease-agent.
var agent string

func TestMain(m *testing.M) {
	status, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

func run(m *testing.M) (status int, err error) {
	if agent, err = tools.Agent.Path(); err != nil {
		return 0, err
	}
	reaper, err := tools.Reaper.Path()
	if err != nil {
		return 0, err
	}
	dir, err := os.MkdirTemp("", "hostlease-bmcs-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	guard, err := process.StartGuard(reaper, dir)
	if err != nil {
		return 0, err
	}
	defer guard.Close()
	// Each test's folder is then under the guard. The tests mostly wait.
	if err := errors.Join(os.Setenv("TMPDIR", dir), os.Setenv("GOTMPDIR", dir), flag.Set("test.parallel", "12")); err != nil {
		return 0, err
	}
	return m.Run(), nil
}
