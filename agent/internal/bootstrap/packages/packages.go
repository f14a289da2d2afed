// Package packages installs a bootstrap's packages with the host's own manager,
// and removes them again. A release takes off none that the host had before.
package packages

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// Package may have no Version.
type Package struct{ Name, Version string }

// Request is what a cloud-config asks of the package manager.
type Request struct {
	Update, Upgrade bool
	Install         []Package
}

// Empty reports whether it asks for nothing.
func (r Request) Empty() bool { return !r.Update && !r.Upgrade && len(r.Install) == 0 }

// Describe says what it does.
func (r Request) Describe() (lines []string) {
	if !r.Empty() {
		lines = append(lines, "update the package lists")
	}
	if r.Upgrade {
		lines = append(lines, "upgrade all packages, which a release does not undo")
	}
	for _, p := range r.Install {
		lines = append(lines, strings.TrimSpace("install package "+p.Name+" "+p.Version))
	}
	return lines
}

// manager has the words of each command, after its program and options.
type manager struct {
	program                           string
	options, update, upgrade, install []string
	// pin joins a name and a version.
	pin      string
	database database
}

var managers = []manager{
	{
		program: "apt-get", database: dpkg, pin: "=",
		options: []string{"--assume-yes", "--quiet", "--option=Dpkg::Options::=--force-confold", "--option=DPkg::Lock::Timeout=600"},
		update:  []string{"update"}, upgrade: []string{"dist-upgrade"}, install: []string{"install"},
	},
	{
		program: "zypper", database: rpm, pin: "=", options: []string{"--non-interactive"},
		update: []string{"refresh"}, upgrade: []string{"update"}, install: []string{"install", "--auto-agree-with-licenses"},
	},
	{
		program: "dnf", database: rpm, pin: "-", options: []string{"--assumeyes"},
		update: []string{"makecache"}, upgrade: []string{"upgrade"}, install: []string{"install"},
	},
}

func findManager() (manager, error) {
	if _, err := os.Stat("/run/ostree-booted"); err == nil {
		return manager{}, errors.New("the host's system is an ostree, which takes no packages while it runs; put them in its image")
	}
	for _, m := range managers {
		if _, err := exec.LookPath(m.program); err == nil {
			return m, nil
		}
	}
	return manager{}, errors.New("the host has none of apt-get, dnf and zypper; install the packages in runcmd or in hooks.provision")
}

// Check returns why this machine cannot do the request.
func (r Request) Check() (err error) {
	if !r.Empty() {
		_, err = findManager()
	}
	return err
}

func command(ctx context.Context, words ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	// Left alone, Ubuntu's needrestart would restart the agent and the runtime.
	cmd.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive", "NEEDRESTART_SUSPEND=1", "LC_ALL=C")
	return cmd
}

func (m manager) run(ctx context.Context, words ...string) error {
	cmd := command(ctx, slices.Concat([]string{m.program}, m.options, words)...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s %s: %w; its output is above", m.program, words[0], err)
	}
	return nil
}

// Apply changes this machine, and first notes what it had.
func (n Notes) Apply(ctx context.Context, r Request) error {
	if r.Empty() {
		return nil
	}
	m, err := findManager()
	if err != nil {
		return err
	}
	if err := m.run(ctx, m.update...); err != nil {
		return err
	}
	if r.Upgrade {
		// What an upgrade brings belongs to the host's own packages.
		if err := n.track(ctx, m.database, false, func() error { return m.run(ctx, m.upgrade...) }); err != nil {
			return err
		}
	}
	if len(r.Install) == 0 {
		return nil
	}
	words := slices.Clone(m.install)
	for _, p := range r.Install {
		words = append(words, strings.TrimSuffix(p.Name+m.pin+p.Version, m.pin))
	}
	return n.track(ctx, m.database, true, func() error { return m.run(ctx, words...) })
}
