//go:build hosts

package hosts

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/nspawn"
	"github.com/hostlease/hostlease/lab/internal/testneed"
	"github.com/hostlease/hostlease/lab/internal/tools"
)

// recipe returns the first block of a language under a heading of the page.
func recipe(t *testing.T, l *lab.Lab, heading, language string) string {
	t.Helper()
	checkout, err := tools.Checkout()
	l.Must(err)
	page, err := os.ReadFile(filepath.Join(checkout, "docs", "how-to", "add-servers.md"))
	l.Must(err)
	match := regexp.MustCompile("(?s)\n## " + heading + "\n.*?```" + language + "\n(.*?)```").FindSubmatch(page)
	if match == nil {
		t.Fatalf("the page has no %s under %q", language, heading)
	}
	return string(match[1])
}

// onPage runs a command that the page has for the operator, in the lab's namespace.
func onPage(l *lab.Lab, command string) string {
	return l.Shell(strings.ReplaceAll(command, "--namespace hostlease", "--namespace "+l.Namespace))
}

// newServer has no agent. On Debian, rpm knows of no package that has /bin/sh.
func newServer(l *lab.Lab, name string) *lab.Server {
	s := l.BootServer(name, func(spec *nspawn.Spec) { spec.Bare = true })
	s.Run(`printf '#!/bin/sh\nHOME=/root exec /usr/bin/rpm --nodeps "$@"\n' >/usr/local/bin/rpm; chmod +x /usr/local/bin/rpm`)
	return s
}

// fillIn gives a recipe the token, and the server a package to download.
func fillIn(t *testing.T, l *lab.Lab, s *lab.Server, text, format string) string {
	t.Helper()
	s.Receive(packageIn(t, thisRelease(t), format))
	s.Run(fmt.Sprintf("cd %s; mv *.%s hostlease-agent.%[2]s; systemd-run --service-type=forking busybox httpd -p 127.0.0.1:8080 -h $PWD", lab.ServerSteps, format))
	token, err := os.ReadFile(filepath.Join(l.Dir, "token"))
	l.Must(err)
	return strings.NewReplacer("TOKEN", strings.TrimSpace(string(token)), "https://files.example", "http://127.0.0.1:8080").Replace(text)
}

// startWithToken follows the page's first command, and returns its last.
func startWithToken(t *testing.T) (l *lab.Lab, approve func(*lab.Server)) {
	l = lab.Start(t)
	commands := l.Commands("how-to/add-servers.md", "# Add servers", 3)
	onPage(l, commands[0])
	return l, func(s *lab.Server) {
		l.WaitPhase(s.Host, v1alpha1.PhasePending)
		onPage(l, commands[2])
	}
}

func TestTokenInKickstart(t *testing.T) {
	l, approve := startWithToken(t)
	s := newServer(l, "kickstart")
	post := regexp.MustCompile(`(?m)^%.*\n`).ReplaceAllString(fillIn(t, l, s, recipe(t, l, "With Kickstart", "kickstart"), "rpm"), "")
	// As in Anaconda: a chroot that has the installer's /run and hostname.
	s.Run("cat >/run/post <<'END'\n" + post + `END
		unshare --mount --uts sh -ec 'hostname localhost; mount -t tmpfs tmpfs /mnt
			for entry in /*; do
				if [ -L $entry ]; then cp -P $entry /mnt; elif [ -d $entry ] && [ $entry != /mnt ]; then mkdir /mnt$entry; mount --rbind $entry /mnt$entry; fi
			done
			chroot /mnt sh /run/post'`)
	wantUnit(t, s, "in the installer", "SubState=dead", "UnitFileState=enabled")
	approve(s)

	_, _ = s.Try("systemctl reboot") // it may not get to answer
	s.WaitBoots(2)
	l.WaitPhase(s.Host, v1alpha1.PhaseAvailable)
	s.Run("hostlease-agent doctor")
}

func TestTokenInCloudInit(t *testing.T) {
	l, approve := startWithToken(t)
	s := newServer(l, "cloud")
	data := fillIn(t, l, s, recipe(t, l, "With cloud-init", "yaml"), "deb")
	s.Run("cat >/lab/user-data <<'END'\n" + data + "preserve_hostname: true\nEND\n" + runCloudInit)
	approve(s)
	l.WaitPhase(s.Host, v1alpha1.PhaseAvailable)
	wantTokenInNoLog(t, s)
}

func wantTokenInNoLog(t *testing.T, s *lab.Server) {
	t.Helper()
	if found := s.Run(`journalctl >/var/log/journal.log; grep 'hl1\.[0-9a-f]' /var/log/*.log || true`); found != "" {
		t.Errorf("the token is in a log:\n%s", found)
	}
}

// play runs Ansible on this machine, with nsenter in the place of ssh.
func play(t *testing.T, l *lab.Lab, s *lab.Server, heading string, flags ...string) string {
	t.Helper()
	_, err := exec.LookPath("ansible-playbook")
	testneed.Met(t, "ansible-core", err)
	pid, err := s.Box.Init()
	l.Must(err)
	for name, text := range map[string]string{
		"play.yaml": recipe(t, l, heading, "yaml"),
		"inventory": fmt.Sprintf("[servers]\n%s ansible_user=root ansible_python_interpreter=/usr/bin/python3 ansible_ssh_executable=%s/ssh\n", s.Name, l.Dir),
		"ssh":       fmt.Sprintf("#!/bin/sh\nfor last; do :; done\nexec nsenter --target %d --all --root --wd env -i PATH=/usr/local/bin:/usr/bin:/usr/sbin sh -c \"$last\"\n", pid),
	} {
		l.Must(os.WriteFile(filepath.Join(l.Dir, name), []byte(text), 0o755))
	}
	cmd := exec.CommandContext(t.Context(), "ansible-playbook", append([]string{"--inventory=inventory", "--diff", "--verbose", "play.yaml"}, flags...)...)
	cmd.Dir, cmd.Env = l.Dir, append(os.Environ(), "HOME="+l.Dir, "LC_ALL=C.UTF-8", "ANSIBLE_SSH_TRANSFER_METHOD=piped", "ANSIBLE_PIPELINING=true", "ANSIBLE_GATHERING=explicit")
	out, _ := cmd.CombinedOutput() // its summary says how it ended
	if text := string(out); strings.Contains(text, "PRIVATE KEY") || strings.Contains(text, "hl1.") {
		t.Errorf("Ansible shows a secret:\n%s", text)
	}
	return string(out)
}

func wantPlay(t *testing.T, l *lab.Lab, s *lab.Server, heading, want string, flags ...string) {
	t.Helper()
	out := play(t, l, s, heading, flags...)
	if !regexp.MustCompile("(?s)" + want).MatchString(out) {
		t.Fatalf("want %q from the play:\n%s", want, out)
	}
}

const changes, noChange = `changed=[1-9]\s+unreachable=0\s+failed=0`, `changed=0\s+unreachable=0\s+failed=0`

func TestTokenInAnsible(t *testing.T) {
	for _, format := range []string{"deb", "rpm"} {
		t.Run(format, func(t *testing.T) {
			l, approve := startWithToken(t)
			s, flag := newServer(l, "ansible"), "--extra-vars=package="+packageIn(t, thisRelease(t), format)
			l.Shell("mv token whole; head -c 60 whole >token")
			wantPlay(t, l, s, "With Ansible", "mistyped.*failed=1", flag)
			l.Shell("mv whole token")
			wantPlay(t, l, s, "With Ansible", changes, flag)
			approve(s)
			l.WaitPhase(s.Host, v1alpha1.PhaseAvailable)
			wantPlay(t, l, s, "With Ansible", noChange, flag)
			wantTokenInNoLog(t, s)
		})
	}
}

func TestAnsibleCopiesARotatedKey(t *testing.T) {
	l := lab.Start(t)
	s := newServer(l, "enrolled")
	s.Issue()
	wantPlay(t, l, s, "Without a token", changes)
	s.Receive(packageIn(t, thisRelease(t), "deb"))
	s.Run("dpkg -i " + lab.ServerSteps + "/*.deb")
	l.WaitPhase(s.Host, v1alpha1.PhaseAvailable)

	// The agent renews its certificate, and the play must not put the old one back.
	s.Run("echo >>/etc/hostlease/tls.crt")
	wantPlay(t, l, s, "Without a token", noChange)
	s.Issue("--rotate")
	l.Wait("the old key to be refused", func() bool { return s.Object().Status.Phase != v1alpha1.PhaseAvailable })
	wantPlay(t, l, s, "Without a token", changes)
	l.WaitPhase(s.Host, v1alpha1.PhaseAvailable)
}
