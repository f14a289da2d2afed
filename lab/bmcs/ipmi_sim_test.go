package bmcs

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/lab/internal/ipmisim"
)

// wantSim checks what reached the chassis, and that no session is left.
func wantSim(t *testing.T, s *ipmisim.Sim, commands ...string) {
	t.Helper()
	got, err := s.Commands()
	must(t, err)
	wantList(t, "chassis commands", got, commands...)
	open, err := s.OpenSessions(bounded(t))
	must(t, err)
	want(t, "sessions left open", open, 0)
}

// spied puts the real ipmitool on c's PATH, behind a script that logs its arguments.
func spied(t *testing.T, c cli) (_ cli, calls func() string) {
	ipmitool, err := exec.LookPath("ipmitool")
	must(t, err)
	dir := t.TempDir()
	log := writeFile(t, dir, "calls", "")
	// A child writes it: a file that this process had open could be busy when it is run.
	install := exec.Command("sh", "-c", `cat >"$0" && chmod +x "$0"`, filepath.Join(dir, "ipmitool"))
	install.Stdin = strings.NewReader(fmt.Sprintf("#!/bin/sh\necho \"$*\" >>'%s'\nexec '%s' \"$@\"\n", log, ipmitool))
	must(t, install.Run())
	c.env = []string{"PATH=" + dir}
	return c, func() string {
		text, err := os.ReadFile(log)
		must(t, err)
		return string(text)
	}
}

func tryIPMICommands(t *testing.T, s *ipmisim.Sim, c cli) {
	c.prints("power status", "on")
	c.prints("power off", "off")
	c.prints("power on", "on")
	c.prints("power cycle", "on")
	c.prints("power reset", "on")
	c.prints("power soft", "off")
	c.prints("power off", "off") // it is off already
	c.prints("boot pxe", "pxe at the next boot")
	want(t, "info", c.info(), info{ipmisim.Manufacturer, ipmisim.Model, ipmisim.Serial, ipmisim.UUID})
	wantSim(t, s, "power 0", "power 1", "power 0", "power 1", "reset 1", "shutdown 1", "boot pxe")
}

func TestIPMICommandsThroughGoIPMI(t *testing.T) {
	t.Parallel()
	s := simulate(t)
	c, calls := spied(t, onIPMI(t, s.Address()))
	tryIPMICommands(t, s, c)
	want(t, "ipmitool's calls to a BMC that lists no cipher suites", calls(), "")
}

func TestIPMICommandsThroughIPMITool(t *testing.T) {
	t.Parallel()
	s := simulate(t)
	c, calls := spied(t, onIPMI(t, relayed(t, s).Address()))
	tryIPMICommands(t, s, c)
	for command, times := range map[string]int{"off": 2, "on": 2, "soft": 0, "reset": 0, "cycle": 0} {
		want(t, "ipmitool's calls for "+command, strings.Count(calls(), "chassis power "+command+"\n"), times)
	}
	if strings.Contains(calls(), ipmisim.Password) {
		t.Errorf("the password is in ipmitool's arguments:\n%s", calls())
	}
}

// The choice must not hang on which of two answers is read first.
func TestIPMIToolServesEveryTime(t *testing.T) {
	t.Parallel()
	c, calls := spied(t, onIPMI(t, relayed(t, simulate(t)).Address()))
	for range 10 {
		before := calls()
		if c.prints("power status", "on"); calls() == before {
			t.Fatal("ipmitool did not run")
		}
	}
}

func TestGoIPMIServesWhereIPMIToolCannot(t *testing.T) {
	t.Parallel()
	address := relayed(t, simulate(t)).Address()
	for _, option := range []string{"?ciphersuite=3", "?privilegelevel=operator"} {
		c, calls := spied(t, onIPMI(t, address+option))
		c.prints("power status", "on")
		want(t, "ipmitool's calls with "+option, calls(), "")
	}
	absent := onIPMI(t, address)
	absent.env = []string{"PATH=" + t.TempDir()}
	absent.prints("power off", "off")
}

func TestIPMIAtAnIPv6Address(t *testing.T) {
	t.Parallel()
	s := simulate(t)
	// A mapped address needs no IPv6 on this machine.
	onIPMI(t, fmt.Sprintf("[::ffff:%s]:%d", s.Endpoint.Addr(), s.Endpoint.Port())).prints("power status", "on")
}

func TestIPMILoginFailures(t *testing.T) {
	t.Parallel()
	s := simulate(t)
	remote(t, s.Address(), ipmisim.Username, "not the one").fails(1, "power status", "password is wrong", "--password-file")
	remote(t, s.Address(), "nobody", ipmisim.Password).fails(1, "power status", "user is unknown", "--username")
	remote(t, s.Address(), ipmisim.Username, strings.Repeat("long", 6)).fails(1, "power status", "20 for a password")
	onIPMI(t, s.Address()+"?ciphersuite=17").fails(1, "power status", "cipher suite", "enable one")
}

// Some BMCs say "invalid role" of a suite that is switched off. No credentials
// have been sent by then, so it is no rejected login.
func TestSuiteRefusedAsInvalidRole(t *testing.T) {
	t.Parallel()
	r := relayed(t, simulate(t))
	r.Refuse(ipmisim.InvalidRole)
	onIPMI(t, r.Address()).prints("power status", "on")
	want(t, "refusals left", r.RefusalsLeft(), 0)
}

func TestQuirk19InsufficientResources(t *testing.T) {
	t.Parallel()
	r := relayed(t, simulate(t))
	r.Refuse(ipmisim.InsufficientResources, ipmisim.InsufficientResources)
	onIPMI(t, r.Address()).prints("power status", "on")
	want(t, "refusals left", r.RefusalsLeft(), 0)
}
