// Command build makes the packages, the coordinator's image, the kubectl plugin, the manifests and the chart.
// Run it from the root of the repository, through 'make package'.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
)

type release struct {
	version, image, imageArch string
	arches, pluginSystems     []string
	out, stage                string
	noPrograms                bool
}

var versionForm = regexp.MustCompile(`^\d+\.\d+\.\d+(-[0-9A-Za-z.]+)?$`)

var versionVariables = map[string]string{
	"agent":       "github.com/hostlease/hostlease/agent/internal/status.release",
	"coordinator": "github.com/hostlease/hostlease/coordinator/internal/cli.release",
}

func main() {
	log.SetFlags(0)
	var r release
	flag.StringVar(&r.version, "version", "", "the release, such as 0.1.0")
	flag.StringVar(&r.image, "image", sourceRepository, "the image's name, without a tag")
	flag.StringVar(&r.imageArch, "image-arch", runtime.GOARCH, `the image's architecture; "" makes no image`)
	flag.StringVar(&r.out, "out", "dist", "the folder to fill")
	flag.BoolVar(&r.noPrograms, "no-programs", false, "make only the manifests and the chart")
	arches := flag.String("arches", "amd64,arm64", "the architectures of the packages and the kubectl plugin")
	systems := flag.String("plugin-systems", "linux,darwin", `the kubectl plugin's systems; "" makes no plugin`)
	flag.Parse()
	r.arches, r.pluginSystems = strings.Split(*arches, ","), strings.FieldsFunc(*systems, func(c rune) bool { return c == ',' })
	if !versionForm.MatchString(r.version) {
		log.Fatalf("the version %q is not like 0.1.0 or 0.1.0-rc.1", r.version)
	}
	if err := r.build(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func (r release) build(ctx context.Context) (err error) {
	if r.stage, err = os.MkdirTemp("", "hostlease-package-"); err != nil {
		return err
	}
	defer os.RemoveAll(r.stage)
	steps := []func(context.Context) error{r.manifests, r.chart}
	if !r.noPrograms {
		steps = append(steps, r.packages, r.imageArchive, r.plugins)
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// compile returns the path of a static program.
func (r release) compile(ctx context.Context, part, system, arch string) (string, error) {
	name := "hostlease-" + part
	log.Printf("Compiling %s for %s/%s", name, system, arch)
	path := filepath.Join(r.stage, arch, name) // each system's takes the place of the last
	cmd := exec.CommandContext(ctx, "go", "build", "-o", path,
		"-ldflags=-s -w -X "+versionVariables[part]+"=v"+r.version, "./"+part+"/cmd/"+name)
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch), os.Stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("compile %s: %w", name, err)
	}
	return path, nil
}

func (r release) write(name string, data []byte) error {
	path := filepath.Join(r.out, name)
	log.Print(path)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}
