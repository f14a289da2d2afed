package firstboot

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/host"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/lease"
	"github.com/hostlease/hostlease/systemd"
)

const (
	// An immutable system can write this folder, and SELinux lets it run what is there.
	programPath = "/usr/local/bin/hostlease-agent"
	unitName    = "hostlease-agent.service"
	unitPath    = "/etc/systemd/system/" + unitName

	maxHostname  = 64
	maxFileBytes = 64 << 20

	markerVersion = 1
)

// Every image can write and keeps what is in lasting, but for what is in passing.
var (
	lasting = []string{"/etc", "/var", "/opt", "/srv", "/root", "/home", "/usr/local"}
	passing = []string{"/var/run", "/var/lock", "/var/tmp", cloudFolder}
)

// installed is a file of the new system.
type installed struct {
	path string
	mode fs.FileMode
	data []byte
}

// marker says that this system was installed by an agent.
type marker struct {
	Version int             `json:"version"`
	Binding lease.BindingID `json:"binding"`
	Format  lease.Format    `json:"format"`
}

func markerPath(c *config.Config) string { return filepath.Join(c.StateDir, "first-boot.json") }

// agentFiles returns what makes the new system the same Host. The marker comes last.
func agentFiles(r Request) ([]installed, error) {
	c := r.Config
	if len(c.Name) > maxHostname {
		return nil, fmt.Errorf("the name %s cannot be a hostname; enrol the host under one of at most %d characters", c.Name, maxHostname)
	}
	files, err := namedFiles(c)
	if err := cmp.Or(err, checkEndpoints(c)); err != nil {
		return nil, err
	}
	program, programErr := os.ReadFile("/proc/self/exe")
	settings, settingsErr := c.Encode()
	mark, markErr := json.Marshal(marker{markerVersion, r.Binding, r.Format})
	if err := cmp.Or(programErr, settingsErr, markErr); err != nil {
		return nil, fmt.Errorf("copy the agent for the new system: %w", err)
	}
	return append(files,
		installed{programPath, 0o755, program},
		installed{unitPath, 0o644, []byte(strings.ReplaceAll(systemd.AgentUnit, "/usr/bin/hostlease-agent", programPath))},
		installed{config.DefaultFile, 0o600, settings},
		installed{"/etc/hostname", 0o644, []byte(c.Name + "\n")},
		installed{string(journal.In(c.StateDir)), 0o600, r.Journal},
		installed{markerPath(c), 0o600, mark},
	), nil
}

func namedFiles(c *config.Config) (files []installed, _ error) {
	if err := checkPlace(c, "stateDir", c.StateDir); err != nil {
		return nil, err
	}
	for _, named := range c.Files() {
		if slices.ContainsFunc(files, func(f installed) bool { return f.path == named.Path }) {
			continue
		}
		if err := checkPlace(c, named.Key, named.Path); err != nil {
			return nil, err
		}
		data, err := readSmall(named.Path)
		if err != nil {
			return nil, fmt.Errorf("%s cannot be carried over: %w; mend the file, or the agent's config", named.Key, err)
		}
		mode := fs.FileMode(0o600)
		if named.Program {
			mode = 0o700
		}
		files = append(files, installed{named.Path, mode, data})
	}
	return files, nil
}

func checkPlace(c *config.Config, key, path string) error {
	holds := func(folder string) bool { return host.Within(path, folder) }
	// No system boots from a test root, whose state is in some temporary folder.
	if c.Root != "/" || filepath.IsAbs(path) && slices.ContainsFunc(lasting, holds) && !slices.ContainsFunc(passing, holds) {
		return nil
	}
	return fmt.Errorf("%s is %s, which a new system may not write or keep; move it to a lasting folder in %s", key, path, strings.Join(lasting, ", "))
}

// checkEndpoints refuses a name that the new system may not be able to look up.
func checkEndpoints(c *config.Config) error {
	hosts, _ := os.ReadFile(filepath.Join(c.Root, "etc/hosts")) // without it, no name depends on it
	for line := range strings.Lines(strings.ToLower(string(hosts))) {
		line, _, _ = strings.Cut(line, "#")
		for _, endpoint := range c.Etcd.Endpoints {
			if u, err := url.Parse(strings.ToLower(endpoint)); err == nil && slices.Index(strings.Fields(line), u.Hostname()) > 0 {
				return fmt.Errorf("etcd.endpoints: %s is in /etc/hosts, which is not carried over; move it to DNS, or write the address", u.Hostname())
			}
		}
	}
	return nil
}

func readSmall(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > maxFileBytes) {
		return nil, errors.New(path + " is not a plain file of at most 64 MiB")
	}
	return os.ReadFile(path)
}
