package lab

import (
	"os"
	"path/filepath"
	"strings"
)

// kubeadmScript stands in for kubeadm init and join: it keeps its verb and the
// config that it was given, and goes on as the lab's bootstrap script does.
const kubeadmScript = `#!/bin/sh
set -e
test "$2" = --config
echo "$1" >"$HOSTLEASE_ROOT/../kubeadm-verb"
cp "$3" "$HOSTLEASE_ROOT/../kubeadm-config"
`

// StandInKubeadm prepares a host for the data of upstream's bootstrap provider.
// Its commands name paths under /run, so the agent gets a mount namespace in
// which /run is the one under the host's root.
func StandInKubeadm(h *Host) { h.standInKubeadm = true }

func (h *Host) installKubeadm() {
	h.lab.t.Helper()
	bin, run := filepath.Join(h.dir, "bin"), filepath.Join(h.Root, "run")
	h.lab.Must(os.Mkdir(bin, 0o755))
	h.lab.Must(os.Mkdir(run, 0o755))
	h.lab.Must(os.WriteFile(filepath.Join(bin, "kubeadm"), []byte(kubeadmScript+h.lab.joinScript("")), 0o755))

	spec := &h.Agent.spec
	spec.Env = append(spec.Env, "PATH="+bin+string(filepath.ListSeparator)+os.Getenv("PATH"))
	spec.Args = append([]string{
		"--mount", "--propagation=private", "sh", "-c", `mount --bind "$0" /run && exec "$@"`, run, spec.Path,
	}, spec.Args...)
	spec.Path = "unshare"
}

// KubeadmRun is how the stand-in kubeadm was called.
type KubeadmRun struct {
	Verb   string
	Config string
}

// KubeadmRun returns the last call of the host's stand-in kubeadm.
func (h *Host) KubeadmRun() KubeadmRun {
	h.lab.t.Helper()
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(h.dir, name))
		h.lab.Must(err)
		return strings.TrimSpace(string(text))
	}
	return KubeadmRun{Verb: read("kubeadm-verb"), Config: read("kubeadm-config")}
}
