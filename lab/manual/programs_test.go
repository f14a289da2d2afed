package manual

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/testneed"
	"github.com/hostlease/hostlease/lab/internal/tools"
)

const (
	agent       = "hostlease-agent"
	coordinator = "hostlease-coordinator"
	plugin      = "kubectl-hostlease"

	// reallyRun makes one of our programs do its work after all.
	reallyRun = "MANUAL_RUN=1"
)

// ownProgram is one of ours, built with testdata/parse_only.go.
type ownProgram struct {
	name, part      string
	commands, flags []string
}

// setUp fills these.
var (
	ownPrograms = []*ownProgram{{name: agent, part: "agent"}, {name: coordinator, part: "coordinator"}}
	programs    = map[string]string{} // the files, by name
	built       string                // has bin and dist
	api         *cluster.Cluster
)

func setUp(ctx context.Context) (err error) {
	if built, err = os.MkdirTemp("", "hostlease-manual-"); err != nil {
		return err
	}
	programs["helm"], _ = exec.LookPath("helm")
	for _, tool := range []tools.Tool{tools.Kubectl, tools.Clusterctl} {
		if programs[string(tool)], err = tool.Path(ctx); err != nil {
			return err
		}
	}
	if err := linkPrograms(); err != nil {
		return err
	}
	var group errgroup.Group
	for _, own := range ownPrograms {
		group.Go(func() error { return own.build(ctx) })
	}
	group.Go(func() error { return tools.Package(ctx, filepath.Join(built, "dist"), "-no-programs") })
	group.Go(func() error { return startAPI(ctx) })
	return group.Wait()
}

func tearDown() error {
	if api == nil {
		return os.RemoveAll(built)
	}
	return errors.Join(api.Stop(), os.RemoveAll(api.Dir), os.RemoveAll(built))
}

// linkPrograms leads bin to a fixed place, where go build can skip a program that is current.
func linkPrograms() error {
	checkout, err := tools.Checkout()
	if err != nil {
		return err
	}
	err = os.Mkdir(filepath.Join(built, "bin"), 0o700)
	for name, is := range map[string]string{agent: agent, coordinator: coordinator, plugin: coordinator} {
		programs[name] = filepath.Join(built, "bin", name)
		err = errors.Join(err, os.Symlink(filepath.Join(checkout, ".cache", "manual", is), programs[name]))
	}
	return err
}

func (p *ownProgram) build(ctx context.Context) error {
	overlay, err := p.writeOverlay()
	if err != nil {
		return err
	}
	build := exec.CommandContext(ctx, "go", "build", "-overlay", overlay, "-buildvcs=false", "-ldflags=-s -w", "-o", ".cache/manual/", "./"+p.part+"/cmd/"+p.name)
	build.Dir, build.Env = root, append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s: %w\n%s", p.name, err, out)
	}
	list, err := run(p.name, nil, "MANUAL_LIST=1")
	for word := range strings.FieldsSeq(list) {
		if strings.HasPrefix(word, "--") {
			p.flags = append(p.flags, word)
		} else {
			p.commands = append(p.commands, word)
		}
	}
	return err
}

// writeOverlay puts parseOnly before the one call that executes a command.
func (p *ownProgram) writeOverlay() (string, error) {
	const execute = "root.ExecuteContextC("
	folder := filepath.Join(p.part, "internal", "cli")
	replace := map[string]string{}
	files, _ := filepath.Glob(filepath.Join(root, folder, "*.go")) // the pattern is valid
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			return "", err
		}
		if strings.HasSuffix(file, "_test.go") || !strings.Contains(string(source), execute) {
			continue
		}
		edited := filepath.Join(built, p.part+".go")
		if err := os.WriteFile(edited, []byte(strings.ReplaceAll(string(source), execute, "parseOnly(root).ExecuteContextC(")), 0o600); err != nil {
			return "", err
		}
		replace[filepath.Join(folder, filepath.Base(file))] = edited
	}
	if len(replace) != 1 {
		return "", fmt.Errorf("%d files of %s have %q, and this test needs one, or the manual's commands would run", len(replace), folder, execute)
	}
	replace[filepath.Join(folder, "parse_only.go")] = "lab/manual/testdata/parse_only.go"
	overlay, _ := json.Marshal(struct{ Replace map[string]string }{replace}) // strings always encode
	file := filepath.Join(built, p.part+".json")
	return file, os.WriteFile(file, overlay, 0o600)
}

// run keeps a program from the user's own cluster, plugins and settings.
func run(name string, args []string, env ...string) (string, error) {
	cmd := exec.Command(programs[name], args...)
	cmd.Env = append([]string{"HOME=" + built, "KUBECONFIG=" + os.DevNull, "CLUSTERCTL_DISABLE_VERSIONCHECK=true"}, env...)
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w: %s", err, strings.TrimSpace(string(exit.Stderr)))
	}
	return string(out), err
}

func needHelm(t *testing.T) {
	t.Helper()
	_, err := exec.LookPath("helm")
	testneed.Met(t, "helm, without which the manual's helm commands go unchecked", err)
}
