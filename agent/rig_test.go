package agent_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"github.com/hostlease/hostlease/agent"
	"github.com/hostlease/hostlease/agent/internal/bootstrap/supervise"
	"github.com/hostlease/hostlease/lease"
)

const (
	hostName = "worker-0"
	patience = 30 * time.Second
)

// rig is one real agent under a test root, a real etcd, and a Mirror in the
// coordinator's place. Scripts find the rig's folder in $RIG.
type rig struct {
	testing.TB
	dir      string
	endpoint string
	// settings are further lines of agent.yaml.
	settings string
	mirror   *lease.Mirror
	changed  chan struct{}
	log      logBuffer
	stop     func()
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	return newSerialRig(t)
}

func newSerialRig(t testing.TB) *rig {
	r := &rig{TB: t, dir: t.TempDir(), changed: make(chan struct{}, 1), stop: func() {}}
	r.log.changed = r.changed
	r.startEtcd()
	client, err := lease.Dial([]string{r.endpoint}, nil)
	r.must(err)
	r.mirror = lease.NewMirror(client, lease.MirrorConfig{ProbeInterval: time.Second, OnChange: func(string) { wake(r.changed) }})
	go r.mirror.Run(t.Context())
	t.Cleanup(func() {
		r.stop()
		client.Close()
		r.endRuns()
		if t.Failed() {
			t.Log(r.log.String())
		}
	})
	return r
}

func (r *rig) endRuns() {
	_ = supervise.Runs(r.path("state/runs")).EndAll(context.Background(), "") // absent if no agent ran
}

func (r *rig) startEtcd() {
	c := embed.NewConfig()
	c.Dir, c.UnsafeNoFsync, c.TickMs, c.ElectionMs = r.TempDir(), true, 10, 100
	c.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	anyPort := []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	c.ListenClientUrls, c.ListenPeerUrls, c.EnableGRPCGateway = anyPort, anyPort, false
	server, err := embed.StartEtcd(c)
	r.must(err)
	r.Cleanup(server.Close)
	<-server.Server.ReadyNotify()
	r.endpoint = "http://" + server.Clients[0].Addr().String()
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) write(name, content string) {
	r.Helper()
	r.must(os.MkdirAll(filepath.Dir(r.path(name)), 0o755))
	r.must(os.WriteFile(r.path(name), []byte(content), 0o755))
}

// wantFile takes "" for a file that must not exist.
func (r *rig) wantFile(name, want string) {
	r.Helper()
	if got, err := os.ReadFile(r.path(name)); string(got) != want || want == "" && !os.IsNotExist(err) {
		r.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func (r *rig) script(body string) string { return "#!/bin/sh\nRIG='" + r.dir + "'\n" + body + "\n" }

// hooks installs both. Each notes its run in $RIG/ran before its body.
func (r *rig) hooks(provision, deprovision string) {
	r.write("provision", r.script("echo provision >>$RIG/ran\n"+provision))
	r.write("deprovision", r.script("echo deprovision >>$RIG/ran\n"+deprovision))
	r.settings += "hooks:\n  provision: provision\n  deprovision: deprovision\n"
}

func (r *rig) writeConfig(name, stateDir string) string {
	r.write(name, fmt.Sprintf("name: %s\nroot: root\nstateDir: %s\nleaseTTL: 2s\nlistenAddress: ''\nnodeIP: 192.0.2.7\n"+
		"etcd: {endpoints: [%s], insecure: true}\n%s", hostName, stateDir, r.endpoint, r.settings))
	return r.path(name)
}

func (r *rig) run(configFile string) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := agent.Run(ctx, configFile, slog.New(slog.NewTextHandler(&r.log, nil))); err != nil {
			r.Error(err)
		}
	})
	return func() { cancel(); running.Wait() }
}

// start returns the new agent's first report.
func (r *rig) start() lease.Agent {
	r.Helper()
	r.stop = r.run(r.writeConfig("agent.yaml", "state"))
	return r.await("a report", func(lease.Report) bool { return true })
}

func (r *rig) halt() {
	r.Helper()
	r.stop()
	r.until("the agent's records to go", func() bool { return r.mirror.Agent(hostName).Report == nil })
}

func (r *rig) until(what string, holds func() bool) {
	r.Helper()
	for deadline := time.After(patience); !holds(); {
		select {
		case <-r.changed:
		case <-deadline:
			r.Fatalf("still waiting for %s; the report is %+v", what, r.mirror.Agent(hostName).Report)
		}
	}
}

func (r *rig) await(what string, holds func(lease.Report) bool) (seen lease.Agent) {
	r.Helper()
	r.until(what, func() bool {
		seen = r.mirror.Agent(hostName)
		return seen.Report != nil && holds(*seen.Report)
	})
	return seen
}

func (r *rig) awaitState(want lease.State) lease.Agent {
	r.Helper()
	return r.await("state "+string(want), func(got lease.Report) bool { return got.State == want })
}

// order returns the agent as it stands once it has taken the order.
func (r *rig) order(o lease.Order) lease.Agent {
	r.Helper()
	var first lease.Nonce
	var seen lease.Agent
	r.until("the agent to take the order", func() bool {
		if seen = r.mirror.Agent(hostName); first != "" && seen.Report.Nonce != first {
			return true
		}
		if first = seen.Report.Nonce; seen.Order == nil {
			r.must(r.mirror.Send(r.Context(), hostName, seen, o))
		}
		return false
	})
	return seen
}

func (r *rig) provision(b lease.BindingID, body string) lease.Agent {
	r.Helper()
	return r.order(lease.ProvisionOrder{
		Tenancy: lease.Tenancy{Binding: b, Machine: "machine-" + string(b), ProviderID: "hostlease://worker-0/" + string(b), KubernetesVersion: "v1.34.3"},
		Format:  lease.Script, Bootstrap: []byte(r.script("echo bootstrap >>$RIG/ran\n" + body)),
	})
}

func (r *rig) release(b lease.BindingID) lease.Agent {
	r.Helper()
	r.order(lease.DeprovisionOrder{Binding: b})
	return r.await("the release of "+string(b), func(got lease.Report) bool { return got.Deprovisioned == b })
}

// clean returns the agent as it stands once the request has ended.
func (r *rig) clean(id lease.RequestID, b lease.BindingID, validFor time.Duration) lease.Agent {
	r.Helper()
	r.order(lease.CleanOrder{OneShot: lease.OneShot{Request: id, Binding: b, Expires: time.Now().Add(validFor)}})
	return r.await("the end of request "+string(id), func(got lease.Report) bool {
		return got.Request != nil && got.Request.ID == id && got.Request.Outcome != lease.Running
	})
}

// want checks the state, that only an idle host claims, and the message.
func (r *rig) want(got lease.Agent, state lease.State, b lease.BindingID, phrases ...string) {
	r.Helper()
	if got.Report.State != state || got.Report.Binding != b || (got.Claim != nil) != (state == lease.Idle) {
		r.Errorf("got state %s, binding %q, claim %v; want state %s, binding %q", got.Report.State, got.Report.Binding, got.Claim, state, b)
	}
	for _, phrase := range phrases {
		if !strings.Contains(got.Report.Message, phrase) {
			r.Errorf("message %q lacks %q", got.Report.Message, phrase)
		}
	}
}

// pipe makes $RIG/name a named pipe, on which a script and the test meet.
func (r *rig) pipe(name string) *os.File {
	r.must(syscall.Mkfifo(r.path(name), 0o600))
	f, err := os.OpenFile(r.path(name), os.O_RDWR, 0)
	r.must(err)
	r.Cleanup(func() { f.Close() })
	r.must(f.SetDeadline(time.Now().Add(patience)))
	return f
}

// pids reads the line of process IDs that a script wrote to a pipe.
func (r *rig) pids(pipe *os.File) (pids []int) {
	r.Helper()
	line := make([]byte, 100)
	n, err := pipe.Read(line)
	r.must(err)
	for field := range strings.FieldsSeq(string(line[:n])) {
		pid, err := strconv.Atoi(field)
		r.must(err)
		pids = append(pids, pid)
	}
	return pids
}

func (r *rig) wantRunning(want bool, pids ...int) {
	r.Helper()
	for _, pid := range pids {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if got := err == nil && !strings.Contains(string(stat), ") Z "); got != want {
			r.Errorf("process %d runs: %t, want %t", pid, got, want)
		}
	}
}

type logBuffer struct {
	mu      sync.Mutex
	text    strings.Builder
	changed chan struct{}
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer wake(b.changed)
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func wake(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
