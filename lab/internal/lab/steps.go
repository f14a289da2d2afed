package lab

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/fsnotify/fsnotify"

	"github.com/hostlease/hostlease/lab/internal/tools"
)

// Step is a point in the hooks or in the lab's bootstrap script. Each writes
// itself to the host's ledger, so tests know what really ran without asking
// the product.
type Step string

// The steps of a Machine's life, in order.
const (
	ProvisionHook   Step = "provision-hook"
	Bootstrap       Step = "bootstrap"       // the script has begun
	KubeletStarted  Step = "kubelet-started" // the script is about to end
	DeprovisionHook Step = "deprovision-hook"
)

// stepScript is every step. It goes by the name of its file.
const stepScript = `#!/bin/sh
echo "${0##*/} $HOSTLEASE_MACHINE $HOSTLEASE_PROVIDER_ID" >>"${0%/*}/ledger"
if [ -f "${0%/*}/witness" ]; then sh "${0%/*}/witness" "${0##*/}"; fi
if [ -p "$0.stall" ]; then cat "$0.stall"; fi
if [ -f "$0.fail" ]; then cat "$0.fail" >&2; exit 1; fi
`

// joinScript is bootstrap data that starts the stand-in kubelet. It leaves a
// file first, as an installer would, so that a cancelled run needs cleaning.
func (l *Lab) joinScript(providerID string) string {
	l.t.Helper()
	return fmt.Sprintf(`#!/bin/sh
set -e
host="$HOSTLEASE_ROOT/.."
mkdir -p "$HOSTLEASE_ROOT/etc/kubernetes"
echo "$HOSTLEASE_MACHINE" >"$HOSTLEASE_ROOT/etc/kubernetes/tenant"
"$host/steps/%s"
'%s' --kubeconfig='%s' --root="$HOSTLEASE_ROOT" --name="$HOSTLEASE_HOST" \
	--node-ip="$(cat "$host/ip")" --provider-id="%s" >>"$host/kubelet.log" 2>&1 &
"$host/steps/%s"
`, Bootstrap, l.program(tools.Kubelet), l.Workload.Kubeconfig, providerID, KubeletStarted)
}

func (h *Host) stepsDir() string { return filepath.Join(h.dir, "steps") }

func (h *Host) stepFile(step Step, suffix string) string {
	return filepath.Join(h.stepsDir(), string(step)+suffix)
}

func (h *Host) installSteps() {
	h.lab.t.Helper()
	h.lab.Must(os.WriteFile(filepath.Join(h.dir, "ip"), []byte(h.IP.String()), 0o644))
	h.lab.Must(os.Mkdir(h.stepsDir(), 0o755))
	for _, step := range []Step{ProvisionHook, Bootstrap, KubeletStarted, DeprovisionHook} {
		h.lab.Must(os.WriteFile(h.stepFile(step, ""), []byte(stepScript), 0o755))
	}
	h.lab.Must(h.lab.ledgers.Add(h.stepsDir()))
}

// Witness has each step, as it begins, run a shell script with the step's name as
// its argument. It returns the script's file.
func (h *Host) Witness(script string) string {
	h.lab.t.Helper()
	path := filepath.Join(h.stepsDir(), "witness")
	h.lab.Must(os.WriteFile(path, []byte(script), 0o644))
	return path
}

// Stall makes the step hang, once it has written itself to the ledger, until resume.
func (h *Host) Stall(step Step) (resume func()) {
	h.lab.t.Helper()
	path := h.stepFile(step, ".stall")
	h.lab.Must(syscall.Mkfifo(path, 0o644))
	// The step reads the pipe until this, its only writer, closes.
	pipe, err := os.OpenFile(path, os.O_RDWR, 0)
	h.lab.Must(err)
	h.lab.t.Cleanup(func() { pipe.Close() })
	return func() {
		h.lab.t.Helper()
		h.lab.Must(errors.Join(os.Remove(path), pipe.Close()))
	}
}

// Break makes the step print output and fail, until mend.
func (h *Host) Break(step Step, output string) (mend func()) {
	h.lab.t.Helper()
	path := h.stepFile(step, ".fail")
	h.lab.Must(os.WriteFile(path, []byte(output+"\n"), 0o644))
	return func() {
		h.lab.t.Helper()
		h.lab.Must(os.Remove(path))
	}
}

// Entry is one line of a host's ledger.
type Entry struct {
	Step       Step
	Machine    string
	ProviderID string
}

// Ledger returns the steps that have begun on the host, in order.
func (h *Host) Ledger() []Entry {
	h.lab.t.Helper()
	text, err := os.ReadFile(filepath.Join(h.stepsDir(), "ledger"))
	if !errors.Is(err, fs.ErrNotExist) {
		h.lab.Must(err)
	}
	var entries []Entry
	for line := range strings.Lines(string(text)) {
		if fields := strings.Split(strings.TrimSuffix(line, "\n"), " "); len(fields) == 3 {
			entries = append(entries, Entry{Step: Step(fields[0]), Machine: fields[1], ProviderID: fields[2]})
		}
	}
	return entries
}

// Ran counts how often the step has begun on the host.
func (h *Host) Ran(step Step) int {
	h.lab.t.Helper()
	count := 0
	for _, entry := range h.Ledger() {
		if entry.Step == step {
			count++
		}
	}
	return count
}

// watchLedgers makes each new line in a ledger an event.
func (l *Lab) watchLedgers() {
	l.t.Helper()
	watcher, err := fsnotify.NewWatcher()
	l.Must(err)
	l.t.Cleanup(func() { watcher.Close() })
	l.ledgers = watcher
	go func() {
		for range watcher.Events {
			l.changes.notify()
		}
	}()
}
