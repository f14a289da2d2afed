package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/tools"
)

// plugin runs the real kubectl, with the program installed as its plugin.
type plugin struct {
	*lab.Lab
	t   *testing.T
	env []string
}

// installPlugin writes a kubeconfig in which only --context=prod leads anywhere.
func installPlugin(t *testing.T, l *lab.Lab, namespace string) plugin {
	bin := t.TempDir()
	program, err := tools.Coordinator.Path()
	l.Must(err)
	checkout, err := tools.Checkout()
	l.Must(err)
	l.Must(os.Symlink(program, filepath.Join(bin, "kubectl-hostlease")))
	l.Must(os.Symlink(filepath.Join(checkout, "packaging/kubectl/kubectl_complete-hostlease"), filepath.Join(bin, "kubectl_complete-hostlease")))

	config, err := clientcmd.LoadFromFile(l.Cluster.Kubeconfig)
	l.Must(err)
	config.Contexts["prod"] = config.Contexts[config.CurrentContext].DeepCopy()
	config.Contexts["prod"].Namespace, config.CurrentContext = namespace, ""
	kubeconfig := filepath.Join(bin, "kubeconfig")
	l.Must(clientcmd.WriteToFile(*config, kubeconfig))
	return plugin{l, t, append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"), "KUBECONFIG="+kubeconfig, "HOME="+bin)}
}

func (p plugin) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(p.t.Context(), 2*time.Minute)
	p.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, p.KubectlCommand()[0], args...)
	cmd.Env = p.env
	return cmd
}

func (p plugin) kubectl(status int, args ...string) lab.Result {
	p.t.Helper()
	var stdout, stderr strings.Builder
	cmd := p.command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
		p.t.Fatalf("kubectl %q: %v, want status %d\n%s%s", args, err, status, &stdout, &stderr)
	}
	return lab.Result{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: status}
}

func inProd(words string) []string { return strings.Fields("hostlease --context=prod " + words) }

func (p plugin) run(status int, words string) lab.Result {
	p.t.Helper()
	return p.kubectl(status, inProd(words)...)
}

// answer runs a command on a terminal, and returns what that showed up to its only question.
func (p plugin) answer(keys string, status int, words string) (shown string) {
	p.t.Helper()
	cmd := p.command(inProd(words)...)
	tty, err := pty.Start(cmd)
	p.Must(err)
	defer tty.Close()
	screen := bufio.NewReader(tty)
	for !strings.HasSuffix(shown, "[y/N]") {
		more, err := screen.ReadString(']')
		if shown += more; err != nil {
			p.t.Fatalf("%s did not ask:\n%s", words, shown)
		}
	}
	_, err = tty.WriteString(keys)
	p.Must(err)
	rest, _ := io.ReadAll(screen) // it fails once the command has ended
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != status || strings.Contains(string(rest), "[y/N]") {
		p.t.Fatalf("%s: %v, want status %d\n%s%s", words, err, status, shown, rest)
	}
	return shown
}

func TestPluginActsOnManyHosts(t *testing.T) {
	f := newWrittenFleet(t)
	p := installPlugin(t, f.Lab, f.name)
	rack := map[string]string{"rack": "r1"}
	hosts := []*v1alpha1.Host{f.addHost("a", rack, boundToTeam("")), f.addHost("b", rack, v1alpha1.HostSpec{}), f.addHost("c", nil, v1alpha1.HostSpec{})}
	wantWhere := func(holds func(v1alpha1.HostSpec) bool, want ...string) {
		t.Helper()
		var got []string
		for _, h := range hosts {
			var now v1alpha1.Host
			now.Namespace, now.Name = h.Namespace, h.Name
			if f.reread(&now); holds(now.Spec) {
				got = append(got, h.Name)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("it holds for %q, want %q", got, want)
		}
	}
	cordoned := func(s v1alpha1.HostSpec) bool { return s.Cordoned }
	ordered := func(s v1alpha1.HostSpec) bool { return s.Request != nil }

	step(t, "wrong usage changes nothing", func() {
		wantContains(t, p.run(2, "host").Stderr, "kubectl hostlease: name one of: approve, ", "'kubectl hostlease host --help'")
		wantContains(t, p.run(2, "status --context=prdo").Stderr, `"prdo" does not exist`)
		wantContains(t, p.run(1, "status -n elsewhere").Stderr, "namespace elsewhere has no Host")
		wantContains(t, p.run(2, "host cordon --selector=").Stderr, "empty")
		wantContains(t, p.run(1, "host cordon -l rack=r2").Stderr, "matches rack=r2")
		p.run(2, "host cordon c -l rack=r1")
		wantWhere(cordoned)
	})
	step(t, "a selector, and names of which one fails", func() {
		if got := p.run(0, "host cordon -l rack=r1").Stdout; got != "Host a cordoned\nHost b cordoned\n" {
			t.Error(got)
		}
		var report struct {
			Hosts []struct {
				Name, Message string
				OK            bool
			}
		}
		result := p.run(1, "host uncordon b absent b -o json")
		f.Must(json.Unmarshal([]byte(result.Stdout), &report))
		if h := report.Hosts; len(h) != 2 || h[0].Name != "absent" || h[0].OK || !h[1].OK || h[1].Message != "uncordoned" {
			t.Error(result.Stdout)
		}
		wantContains(t, result.Stderr, "1 of 2 Hosts", "there is no Host absent")
		wantWhere(cordoned, "a")
	})
	step(t, "completion", func() {
		for want, words := range map[string][]string{
			"a\nc\n:4\n": {"host", "power", "off", "--context=prod", "b", ""},
			"prod\n:4\n": {"host", "cordon", "-l", "rack=r1", "--context", "pr"},
		} {
			if got := p.kubectl(0, append([]string{"__complete", "hostlease"}, words...)...).Stdout; got != want {
				t.Errorf("%q is completed with %q, want %q", words, got, want)
			}
		}
	})
	step(t, "a rack is not wiped or drained unasked", func() {
		wantContains(t, p.run(1, "host retire -l rack=r1 --force --wait=0").Stderr, "--yes")
		wantContains(t, p.run(1, "host clean b c --wait=0").Stderr, "--yes")
		wantContains(t, p.answer("n\n", 1, "host maintain -l rack=r1 --reason=dust --wait=0"), "host a", "host b")
		wantWhere(func(s v1alpha1.HostSpec) bool { return s.Request != nil || s.Deletion != nil || s.Maintenance != nil })
	})
	step(t, "uninstall names a maintenance that it would leave behind", func() {
		p.run(0, "host maintain a --reason=dust --wait=0")
		wantContains(t, p.run(0, "uninstall --dry-run").Stderr, "'kubectl hostlease host resume a --namespace "+f.name+" --context=prod'")
	})
	step(t, "a wait outlasts its watch", func() {
		start := time.Now()
		if p.run(0, "host power on c --request-timeout=5s --wait=6s"); time.Since(start) < 6*time.Second {
			t.Error("it ended with its first request")
		}
		f.reread(hosts[2])
		hosts[2].Spec.Request = nil
		f.Must(f.Cluster.Client.Update(t.Context(), hosts[2]))
	})
	step(t, "a rack's power is cut only after one yes", func() {
		wantContains(t, p.run(1, "host power off -l rack=r1").Stderr, "--yes")
		wantContains(t, p.answer("n\n", 1, "host power off -l rack=r1"), "host a,", "Ready Node, for Machine m", "host b,", "all 2 Hosts")
		p.answer("\x03", 1, "host power cycle a b")
		wantWhere(ordered)
		p.answer("y\n", 0, "host power off -l rack=r1 --wait=0")
		wantWhere(ordered, "a", "b")
		p.run(0, "host power off c --wait=0") // as released scripts do
		wantWhere(ordered, "a", "b", "c")
	})
}

func TestStatusShowsWhatNeedsAPerson(t *testing.T) {
	l := lab.Start(t, lab.LeaderElection)
	p := installPlugin(t, l, l.Namespace)
	hosts := addHosts(l, "h", 2)
	spare := hosts[1]

	step(t, "a healthy fleet, and kubectl get", func() {
		wantContains(t, p.run(0, "status").Stdout, "2 Available", "Nothing needs a person")
		p.run(0, "host cordon "+spare.Name)
		l.WaitCondition(spare, v1alpha1.Available, v1alpha1.ReasonCordoned)
		l.WaitRunning(l.CreateMachine("m"))
		l.WaitPhase(hosts[0], v1alpha1.PhaseProvisioned)
		table := l.Kubectl("get", hostResource, "-o", "wide", "--field-selector=status.phase=Available").Stdout
		head, row, _ := strings.Cut(table, "\n")
		wantContains(t, head, "PHASE", "CLUSTER", "VERSION", "MEMORY-GIB", "MODEL", "DETAIL")
		o := spare.Object()
		if cpus := strings.Index(head, "CPUS"); strings.Count(row, "\n") != 1 || !containsAll(row, spare.Name, o.Status.AgentVersion) || !strings.HasPrefix(row[cpus:], o.Labels[v1alpha1.CPUsLabel]+" ") {
			t.Error(table)
		}
	})
	step(t, "each cause has its remedy", func() {
		l.WaitCondition(l.CreateMachine("waiting"), v1alpha1.Provisioned, v1alpha1.ReasonNoHostAvailable)
		shown := p.run(0, "status").Stdout
		t.Log(shown)
		wantContains(t, shown, "NoHostAvailable, 1 Machine: waiting", "Cordoned, 1 Host: "+spare.Name, "'kubectl hostlease host uncordon "+spare.Name+" --namespace "+l.Namespace+" --context=prod'")
		wantContains(t, p.run(0, "status -o json").Stdout, `"coordinator": "Running"`, `"reason": "NoHostAvailable"`)
	})
	step(t, "a coordinator that has stopped", func() {
		l.Coordinator.Stop()
		// It may not have given its Lease up, so let that lapse.
		lab.Edit(l, "hostlease-coordinator", func(o *coordinationv1.Lease) { o.Spec.RenewTime.Time = time.Now().Add(-time.Hour) })
		wantContains(t, p.run(0, "status").Stdout, "The coordinator is not running")
	})
}
