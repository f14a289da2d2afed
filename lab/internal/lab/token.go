package lab

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"github.com/hostlease/hostlease/lab/internal/tools"
)

// CreateToken runs 'token create' with the flags, and returns what it prints.
func (l *Lab) CreateToken(flags ...string) string {
	l.t.Helper()
	result := l.CoordinatorCommand(append([]string{"token", "create"}, flags...)...)
	if result.ExitCode != 0 {
		l.t.Fatalf("token create: %+v", result)
	}
	return result.Stdout
}

// NewStranger is NewHost for a server that is to join. The lab's settings are in its agent.d.
func (l *Lab) NewStranger(name string, options ...HostOption) *Host {
	l.t.Helper()
	h := l.NewHost(name, options...)
	l.Must(os.Remove(h.ConfigFile))
	l.writeDropIn(h.dir, fmt.Sprintf("leaseTTL: %s\n", l.settings.leaseTTL), h.IP)
	return h
}

func (l *Lab) writeDropIn(dir, settings string, ip netip.Addr) {
	l.t.Helper()
	l.Must(os.MkdirAll(filepath.Join(dir, "agent.d"), 0o755))
	text := fmt.Appendf([]byte(settings), "root: root\nstateDir: state\nlistenAddress: \"\"\nnodeIP: %s\nbmc: {address: none}\n", ip)
	l.Must(os.WriteFile(filepath.Join(dir, "agent.d", "lab.yaml"), text, 0o644))
}

// Join runs 'hostlease-agent join' with a file that holds the token.
func (h *Host) Join(token string, flags ...string) Result {
	h.lab.t.Helper()
	file := h.dir + ".token"
	h.lab.Must(os.WriteFile(file, []byte(token), 0o600))
	args := []string{"join", "--token-file=" + file, "--name=" + h.Name, "--config-dir=" + h.dir}
	return h.lab.command(h.Agent.spec.Path, append(args, flags...))
}

// Join starts n more hosts at once, which join with the token. It does not wait for the Hosts.
func (c *Crowd) Join(n int, token string) {
	l := c.lab
	l.t.Helper()
	var configs []string
	for range n {
		dir := filepath.Join(c.dir, fmt.Sprintf("%s-%d", l.Namespace, c.Size))
		c.Size, configs = c.Size+1, append(configs, filepath.Join(dir, "agent.yaml"))
		l.Must(os.MkdirAll(filepath.Join(dir, "root"), 0o755))
		l.writeDropIn(dir, "", nextHostIP())
	}
	for batch := range slices.Chunk(configs, agentsPerProcess) {
		c.start(tools.Crowd, batch, "GOMAXPROCS=1", "GOGC=600", "JOIN_TOKEN="+token)
	}
}
