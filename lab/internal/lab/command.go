package lab

import (
	"bufio"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/hostlease/hostlease/lab/internal/process"
	"github.com/hostlease/hostlease/lab/internal/tools"
)

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
}

// KubectlCommand is the start of a kubectl command for the lab's namespace.
func (l *Lab) KubectlCommand() []string {
	l.t.Helper()
	path, err := tools.Kubectl.Path(context.Background())
	l.Must(err)
	return append([]string{path}, l.clusterFlags()...)
}

// Kubectl runs kubectl in the lab's namespace.
func (l *Lab) Kubectl(args ...string) Result {
	l.t.Helper()
	kubectl := append(l.KubectlCommand(), "--cache-dir="+filepath.Join(l.Cluster.Dir, "kubectl-cache"))
	return l.command(kubectl[0], append(kubectl[1:], args...))
}

// Clusterctl runs clusterctl, apart from the user's settings, and fails the test if it fails.
func (l *Lab) Clusterctl(args ...string) {
	l.t.Helper()
	path, err := tools.Clusterctl.Path(l.t.Context())
	l.Must(err)
	namespace := "--namespace="
	if args[0] == "generate" {
		namespace = "--target-namespace="
	}
	result := l.command(path, append(args, namespace+l.Namespace), "CLUSTERCTL_DISABLE_VERSIONCHECK=true",
		"KUBECONFIG="+l.kubeconfig, "HOME="+l.Dir, "XDG_CONFIG_HOME="+l.Dir)
	if result.ExitCode != 0 {
		l.t.Fatalf("clusterctl %s: %+v", strings.Join(args, " "), result)
	}
}

// CoordinatorCommand runs a subcommand of hostlease-coordinator in the lab's namespace.
func (l *Lab) CoordinatorCommand(args ...string) Result {
	l.t.Helper()
	return l.command(l.program(tools.Coordinator), append(l.clusterFlags(), args...))
}

// StartCoordinatorCommand is CoordinatorCommand for one whose output is read while it runs. wait gives its exit code.
func (l *Lab) StartCoordinatorCommand(args ...string) (stdout *bufio.Scanner, wait func() int) {
	l.t.Helper()
	ctx, cancel := context.WithTimeout(l.t.Context(), patience)
	l.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, l.program(tools.Coordinator), append(l.clusterFlags(), args...)...)
	cmd.Env = append(os.Environ(), exitAtOnce)
	pipe, err := cmd.StdoutPipe()
	l.Must(err)
	l.Must(cmd.Start())
	return bufio.NewScanner(pipe), func() int {
		_ = cmd.Wait() // the exit code tells
		return cmd.ProcessState.ExitCode()
	}
}

// Command runs a subcommand of hostlease-agent with the host's config.
func (h *Host) Command(args ...string) Result {
	h.lab.t.Helper()
	return h.lab.command(h.Agent.spec.Path, append(args, "--config="+h.ConfigFile), h.Agent.spec.Env...)
}

func (l *Lab) clusterFlags() []string {
	return []string{"--kubeconfig=" + l.kubeconfig, "--namespace=" + l.Namespace}
}

func (l *Lab) program(p tools.Program) string {
	l.t.Helper()
	if path, ok := l.settings.programs[p.Name]; ok {
		return path
	}
	path, err := p.Path()
	l.Must(err)
	return path
}

func (l *Lab) command(path string, args []string, env ...string) Result {
	l.t.Helper()
	// The test's context has ended by the time of a post-mortem.
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = append(append(os.Environ(), exitAtOnce), env...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, ran := errors.AsType[*exec.ExitError](err); !ran {
		l.Must(err)
	}
	if crash := (process.Log{Text: stderr.String()}).Crash(); crash != "" {
		l.t.Errorf("%s reports:\n%s", cmd, crash)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: cmd.ProcessState.ExitCode()}
}
