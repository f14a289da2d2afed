// Package manual holds the commands, manifests, configs and links of README.md
// and docs/ to the real programs. It finds them by itself, and runs no command.
package manual

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/isolate"
	"github.com/hostlease/hostlease/lab/internal/tools"
)

const root = "../.."

func TestMain(m *testing.M) {
	ctx := context.Background()
	// With no network, not even a mistake here can reach a server that the manual names.
	if err := isolate.Enter(func() error { return errors.Join(cluster.Fetch(ctx), tools.FetchPackaging(ctx)) }); err != nil {
		log.Fatal(err)
	}
	if err := setUp(ctx); err != nil {
		log.Fatal(errors.Join(err, tearDown()))
	}
	m.Run()
	if err := tearDown(); err != nil {
		log.Fatal(err)
	}
}

func TestPages(t *testing.T) {
	must(t, tools.DependOnCheckout())
	must(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name()[0] == '.' || entry.Name() == "testdata"):
			return fs.SkipDir
		case filepath.Ext(name) != ".md":
			return nil
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, err := readPage(filepath.Join(root, name))
			must(t, err)
			faults := p.checkLinks()
			if name == "README.md" || strings.HasPrefix(name, "docs/") {
				faults = append(faults, p.checkCode()...)
			}
			for _, fault := range faults {
				t.Errorf("%s:%v", name, fault)
			}
		})
		return nil
	}))
}

func TestHelmIsThere(t *testing.T) { needHelm(t) }

func TestSlipsAreFound(t *testing.T) {
	fenced := func(language, code string) string { return fmt.Sprintf("```%s\n%s\n```", language, code) }
	const host = "apiVersion: hostlease.io/v1alpha1\nkind: Host\nmetadata: {name: a}\n"
	// Each text is right, and wrong once the one word is replaced by the other.
	for name, tc := range map[string]struct{ text, right, wrong string }{
		"flag":               {fenced("sh", "x=$(bin/hostlease-coordinator enroll a --out b)"), "--out", "--owt"},
		"flag's value":       {fenced("sh", "hostlease-coordinator adopt a --wait 1m"), "1m", "soon"},
		"argument":           {fenced("console", "# hostlease-agent power cycle\ncycle accepted"), "cycle", "cylce"},
		"program":            {fenced("sh", "sudo hostlease-agent doctor"), "agent", "agnet"},
		"plugin":             {fenced("sh", `kubectl hostlease host cordon "$NAME"`), "cordon", "cordn"},
		"inline command":     {"Run `hostlease-agent status [-o json]`.", "status", "state"},
		"short form":         {"Run `host clean`.", "clean", "wash"},
		"short form's flag":  {"Give `enroll --certificate-lifetime`.", "lifetime", "life"},
		"table of flags":     {"| Flag |\n|---|\n| `--lost-host-timeout` |", "timeout", "time"},
		"kubectl's flag":     {fenced("sh", "kubectl -n a get hosts --watch"), "--watch", "--wacth"},
		"kubectl's command":  {fenced("sh", "kubectl -n a rollout status deployment/b"), "status", "state"},
		"resource":           {"`kubectl get hostgrants`", "hostgrants", "hostgifts"},
		"patch":              {fenced("sh", `kubectl patch host a -p '{"spec":{"fencer":true}}'`), "fencer", "fences"},
		"clusterctl":         {fenced("sh", "clusterctl get kubeconfig prod"), "kubeconfig", "cubeconfig"},
		"helm":               {fenced("sh", "helm uninstall a --namespace b"), "--namespace", "--space"},
		"helm's value":       {fenced("sh", "helm install a dist/hostlease-0.1.0.tgz --set teams.enabled=false"), "teams", "tribes"},
		"make's target":      {"`make demo KEEP=1`", "demo", "show"},
		"make's variable":    {"`make demo KEEP=1`", "KEEP", "STAY"},
		"release's file":     {fenced("sh", "kubectl apply -f dist/crds.yaml"), "crds", "kinds"},
		"repository's file":  {"`packaging/hooks/install-kubelet`", "hooks", "hoops"},
		"field":              {fenced("yaml", host+"spec: {cordoned: true}"), "cordoned", "cordonned"},
		"field's value":      {fenced("yaml", host+"spec: {cordoned: true}"), "true", "perhaps"},
		"fragment":           {fenced("yaml", "hostSelector: {}\nspreadBy: rack"), "spreadBy", "spreadOver"},
		"providerSpec":       {fenced("yaml", "providerSpec: {value: {hostReuse: true}}"), "hostReuse", "hostreuse"},
		"agent.yaml":         {fenced("yaml", "clean: {reboot: auto}"), "reboot", "restart"},
		"cloud-config":       {fenced("yaml", "#cloud-config\nruncmd: [date]"), "runcmd", "runcmds"},
		"command in runcmd":  {fenced("yaml", "#cloud-config\nruncmd: [[hostlease-agent, doctor]]"), "doctor", "nurse"},
		"command in a play":  {fenced("yaml", "- hosts: a\n  tasks: [{ansible.builtin.command: 'hostlease-agent doctor --config {{ b }}'}]"), "--config", "--conf"},
		"command in %post":   {fenced("kickstart", "%post --erroronfail\nhostlease-agent doctor\n%end"), "doctor", "nurse"},
		"block with no rule": {fenced("text", "a = 1"), "text", "toml"},
		"marker":             {"<!-- unchecked: another's config -->\n" + fenced("toml", "a = 1"), "unchecked", "note"},
		"link":               {"[a](page.md)", "page", "leaf"},
		"anchor":             {"## The `gate`'s end\n[a](page.md#the-gates-end)", "gates", "gate"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if strings.HasPrefix(name, "helm") {
				needHelm(t)
			}
			faults := func(text string) []error {
				file := filepath.Join(t.TempDir(), "page.md")
				must(t, os.WriteFile(file, []byte(text+"\n"), 0o600))
				p, err := readPage(file)
				must(t, err)
				return append(p.checkLinks(), p.checkCode()...)
			}
			if got := faults(tc.text); len(got) > 0 {
				t.Errorf("%s\nis right, but has the faults %v", tc.text, got)
			}
			if got := faults(strings.Replace(tc.text, tc.right, tc.wrong, 1)); len(got) == 0 {
				t.Errorf("%s\npasses with %q for %q", tc.text, tc.wrong, tc.right)
			}
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
