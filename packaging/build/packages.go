package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/goreleaser/nfpm/v2"
	"github.com/goreleaser/nfpm/v2/deb"
	"github.com/goreleaser/nfpm/v2/rpm"
)

func (r release) packages(ctx context.Context) error {
	native, err := r.compile(ctx, "agent", "linux", runtime.GOARCH)
	if err != nil {
		return err
	}
	for _, shell := range []string{"bash", "zsh", "fish"} {
		script, err := exec.CommandContext(ctx, native, "completion", shell).Output()
		if err == nil {
			err = os.WriteFile(filepath.Join(r.stage, "completion."+shell), script, 0o644)
		}
		if err != nil {
			return fmt.Errorf("make the completion for %s: %w", shell, err)
		}
	}
	for _, arch := range r.arches {
		if arch != runtime.GOARCH {
			if _, err := r.compile(ctx, "agent", "linux", arch); err != nil {
				return err
			}
		}
		for _, format := range []string{"deb", "rpm"} {
			if err := r.pack(format, arch); err != nil {
				return fmt.Errorf("make the %s for %s: %w", format, arch, err)
			}
		}
	}
	return nil
}

var packagers = map[string]nfpm.Packager{"deb": deb.Default, "rpm": rpm.DefaultRPM}

func (r release) pack(format, arch string) error {
	variables := map[string]string{"ARCH": arch, "VERSION": r.version, "STAGE": r.stage}
	config, err := nfpm.ParseFileWithEnvMapping("packaging/agent/nfpm.yaml", func(name string) string { return variables[name] })
	if err != nil {
		return err
	}
	info, err := config.Get(format)
	if err != nil {
		return err
	}
	info = nfpm.WithDefaults(info)
	name := packagers[format].ConventionalFileName(info)
	var data bytes.Buffer
	if err := packagers[format].Package(info, &data); err != nil {
		return err
	}
	return r.write(name, data.Bytes())
}
