package bmcs

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/google/uuid"

	"github.com/hostlease/hostlease/lab/internal/ipmisim"
	"github.com/hostlease/hostlease/lab/internal/redfish"
)

func TestOwnHostNeedsYes(t *testing.T) {
	t.Parallel()
	s := quirky(t)
	c := owning(t, s)
	c.stdin = strings.NewReader("y\n") // a pipe is no terminal
	for _, action := range []string{"off", "soft", "cycle", "reset"} {
		c.fails(2, "power "+action, "this very host", "--yes")
	}
	wantList(t, "requests", s.Counts().Requests)
	c.prints("power on", "on")
	c.prints("power cycle --yes", "cycle accepted")
	c.prints("power off --yes", "off")
	wantList(t, "resets", s.Counts().Resets, "PowerCycle", "ForceOff")
}

// terminal is a command that runs on a pseudo-terminal.
type terminal struct {
	*exec.Cmd
	t      *testing.T
	keys   *os.File
	screen *bufio.Reader
}

func (c cli) onTerminal(words string) terminal {
	cmd := c.command(words)
	tty, err := pty.Start(cmd)
	must(c.t, err)
	c.t.Cleanup(func() { tty.Close() })
	return terminal{cmd, c.t, tty, bufio.NewReader(tty)}
}

func (term terminal) await(phrase string) {
	term.t.Helper()
	for shown := ""; !strings.HasSuffix(shown, phrase); {
		next, err := term.screen.ReadByte()
		if err != nil {
			term.t.Fatalf("the terminal shows %q, and never %q", shown, phrase)
		}
		shown += string(next)
	}
}

func (term terminal) wantExit(status int) {
	term.t.Helper()
	_ = term.Wait() // the status tells
	want(term.t, "exit status", term.ProcessState.ExitCode(), status)
}

const ctrlC, ctrlD = "\x03", "\x04"

func TestOwnHostAsksOnATerminal(t *testing.T) {
	t.Parallel()
	for keys, status := range map[string]int{"Y\n": 0, "no\n": 1, "\n": 1, ctrlC: 1, ctrlD: 1} {
		s := quirky(t)
		term := owning(t, s).onTerminal("power off")
		term.await("[y/N] ")
		fmt.Fprint(term.keys, keys)
		term.wantExit(status)
		want(t, fmt.Sprintf("resets after %q", keys), len(s.Counts().Resets), 1-status)
	}
}

func TestProgressAndInterrupt(t *testing.T) {
	t.Parallel()
	term := onRedfish(t, quirky(t, redfish.IgnoresPower).Address()).onTerminal("power off")
	term.await("Waiting for off; the BMC says on")
	fmt.Fprint(term.keys, ctrlC)
	term.await("did not confirm")
	term.wantExit(1) // and it has logged out
}

func TestOwnCycleIsOneCommandOrRefused(t *testing.T) {
	t.Parallel()
	s := quirky(t, redfish.NoPowerCycle)
	owning(t, s).prints("power cycle --yes -o json", `{"accepted":"cycle"}`)
	wantList(t, "resets", s.Counts().Resets, "ForceRestart")

	s = quirky(t, redfish.NoPowerCycle, redfish.NoForceRestart)
	owning(t, s).fails(1, "power cycle --yes", "strand", "from another host")
	wantList(t, "resets", s.Counts().Resets)
}

func TestOwnBMCNamedByFlagIsNotStranded(t *testing.T) {
	t.Parallel()
	s := quirky(t)
	owning(t, s).with(onRedfish(t, s.Address()).flags...).prints("power cycle", "cycle accepted")
	wantList(t, "resets", s.Counts().Resets, "PowerCycle")
}

func TestOwnBMCMustBeProven(t *testing.T) {
	t.Parallel()
	s := quirky(t)
	foreign := own(t, s.Address(), redfish.Username, redfish.Password, uuid.NewString())
	foreign.fails(1, "power off --yes", "another server", "bmc.address")
	foreign.fails(1, "power status", "another server")

	unproven := own(t, s.Address(), redfish.Username, redfish.Password, "")
	unproven.fails(1, "boot pxe", "nothing shows", "run as root")
	unproven.prints("power status", "on")
	wantList(t, "resets", s.Counts().Resets)
	want(t, "override", s.Boot(redfish.SystemPath), "None Disabled")
}

func TestOwnBMCOverIPMI(t *testing.T) {
	t.Parallel()
	s := simulate(t)
	own(t, s.Address(), ipmisim.Username, ipmisim.Password, uuid.NewString()).fails(1, "power reset --yes", "another server")
	own(t, s.Address(), ipmisim.Username, ipmisim.Password, ipmisim.UUID).prints("power reset --yes", "reset accepted")
	wantSim(t, s, "reset 1")
}
