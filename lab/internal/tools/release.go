package tools

import (
	"context"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// FetchPackaging downloads the modules that Package needs.
func FetchPackaging(ctx context.Context) error {
	root, err := Checkout()
	if err != nil {
		return err
	}
	list := exec.CommandContext(ctx, "go", "list", "-deps", "-f", "", ".")
	list.Dir = filepath.Join(root, "packaging", "build")
	return runWithProgress("Getting the modules of the packaging", list)
}

// Package runs 'make package' for this machine's system and architecture alone, into out.
func Package(ctx context.Context, out string, flags ...string) error {
	root, err := Checkout()
	if err != nil {
		return err
	}
	flags = append([]string{"-arches=" + runtime.GOARCH, "-plugin-systems=" + runtime.GOOS, "-out='" + out + "'"}, flags...)
	build := exec.CommandContext(ctx, "make", "package", "PACKAGEFLAGS="+strings.Join(flags, " "))
	build.Dir = root
	return runWithProgress("Building a release", build)
}
