package bmcs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hostlease/hostlease/bmc"
	"github.com/hostlease/hostlease/lab/internal/ipmisim"
	"github.com/hostlease/hostlease/lab/internal/process"
	"github.com/hostlease/hostlease/lab/internal/redfish"
	"github.com/hostlease/hostlease/lab/internal/testneed"
	"github.com/hostlease/hostlease/lab/internal/tools"
)

const (
	// patience is less than the default --timeout, so a command that ignores
	// shortTimeout fails its test.
	patience     = 45 * time.Second
	shortTimeout = "--timeout=4s"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func wantList(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func wantError(t *testing.T, got, kind error) {
	t.Helper()
	if !errors.Is(got, kind) {
		t.Errorf("got error %v, want %v", got, kind)
	}
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func writeFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// serve starts a Redfish BMC, which must have no session left when the test ends.
func serve(t *testing.T, c redfish.Config) *redfish.Server {
	t.Helper()
	s, err := redfish.Start(c)
	must(t, err)
	t.Cleanup(func() {
		s.Close()
		want(t, "sessions left open", s.Counts().OpenSessions, 0)
	})
	return s
}

func quirky(t *testing.T, quirks ...redfish.Quirk) *redfish.Server {
	t.Helper()
	return serve(t, redfish.Config{Quirks: quirks})
}

// simulate starts ipmi_sim.
func simulate(t *testing.T) *ipmisim.Sim {
	t.Helper()
	testneed.Met(t, "an IPMI simulator", ipmisim.Installed())
	s, err := ipmisim.Start(t.Context(), t.TempDir())
	must(t, err)
	t.Cleanup(s.Close)
	return s
}

func relayed(t *testing.T, s *ipmisim.Sim) *ipmisim.Relay {
	t.Helper()
	r, err := ipmisim.StartRelay(s)
	must(t, err)
	t.Cleanup(r.Close)
	return r
}

// open logs in through package bmc, and out when the test ends.
func open(t *testing.T, address, username, password string) bmc.Conn {
	t.Helper()
	parsed, err := bmc.ParseAddress(address)
	must(t, err)
	conn, err := bmc.Open(bounded(t), bmc.Config{Address: parsed, Username: username, Password: password})
	must(t, err)
	t.Cleanup(func() { must(t, conn.Close(context.Background())) })
	return conn
}

func connect(t *testing.T, s *redfish.Server) bmc.Conn {
	t.Helper()
	return open(t, s.Address(), redfish.Username, redfish.Password)
}

// cli runs hostlease-agent on one BMC: that of --bmc, or of a config with a test root.
type cli struct {
	t        *testing.T
	flags    []string
	env      []string
	password string
	stdin    io.Reader
}

func remote(t *testing.T, address, username, password string) cli {
	file := writeFile(t, t.TempDir(), "password", password+"\n")
	return cli{t: t, password: password, flags: []string{"--bmc=" + address, "--username=" + username, "--password-file=" + file}}
}

func onRedfish(t *testing.T, address string) cli {
	return remote(t, address, redfish.Username, redfish.Password)
}

func onIPMI(t *testing.T, address string) cli {
	return remote(t, address, ipmisim.Username, ipmisim.Password)
}

// own is a host whose firmware has that UUID, and whose config names the BMC.
func own(t *testing.T, address, username, password, uuid string) cli {
	dir := t.TempDir()
	writeFile(t, dir, "password", password)
	writeFile(t, dir, "root/sys/class/dmi/id/product_uuid", uuid+"\n")
	etcd, err := process.FreeAddress()
	must(t, err)
	config := writeFile(t, dir, "agent.yaml", fmt.Sprintf(`name: h
root: root
stateDir: state
etcd: {endpoints: ["http://%s"], insecure: true}
bmc: {address: %q, username: %q, passwordFile: password}
`, etcd, address, username))
	return cli{t: t, password: password, flags: []string{"--config=" + config}}
}

func owning(t *testing.T, s *redfish.Server) cli {
	return own(t, s.Address(), redfish.Username, redfish.Password, s.Text(redfish.SystemPath, "UUID"))
}

func (c cli) with(flags ...string) cli {
	c.flags = slices.Concat(c.flags, flags)
	return c
}

func (c cli) command(words string) *exec.Cmd {
	must(c.t, tools.DependOnCheckout())
	cmd := exec.CommandContext(bounded(c.t), agent, append(strings.Fields(words), c.flags...)...)
	cmd.Env, cmd.Stdin = slices.Concat(os.Environ(), []string{"GORACE=atexit_sleep_ms=0"}, c.env), c.stdin
	return cmd
}

// exits checks the status, and that the password is not shown.
func (c cli) exits(status int, words string) (stdout, stderr string) {
	c.t.Helper()
	var out, errs strings.Builder
	cmd := c.command(words)
	cmd.Stdout, cmd.Stderr = &out, &errs
	err := cmd.Run()
	if cmd.ProcessState.ExitCode() != status {
		c.t.Fatalf("%s: %v, want exit status %d\n%s%s", words, err, status, &out, &errs)
	}
	if strings.Contains(out.String()+errs.String(), c.password) {
		c.t.Errorf("%s shows the password:\n%s%s", words, &out, &errs)
	}
	return out.String(), errs.String()
}

func (c cli) prints(words, line string) {
	c.t.Helper()
	stdout, stderr := c.exits(0, words)
	want(c.t, words, stdout+stderr, line+"\n")
}

// fails checks that there is no result, and that the error has each phrase.
func (c cli) fails(status int, words string, phrases ...string) {
	c.t.Helper()
	stdout, stderr := c.exits(status, words)
	want(c.t, words+": standard output", stdout, "")
	wantPhrases(c.t, stderr, phrases...)
}

func wantPhrases(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q lacks %q", text, phrase)
		}
	}
}
