package firstboot

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/gates"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/agent/internal/system/network"
	"github.com/hostlease/hostlease/systemd"
)

const (
	// An immutable system can write this folder, and SELinux lets it run what is there.
	programPath = "/usr/local/bin/hostlease-agent"
	unitName    = "hostlease-agent.service"
	unitPath    = "/etc/systemd/system/" + unitName

	maxFileBytes = 64 << 20
)

// installed is a file of the new system.
type installed struct {
	path string
	mode fs.FileMode
	data []byte
}

// agentFiles returns what makes the new system the same Host. The marker comes last.
func agentFiles(r Request, user users) ([]installed, error) {
	c := r.Config
	files, err := namedFiles(c)
	if err != nil {
		return nil, err
	}
	if learnt, _ := gates.Load(c); len(learnt) > 0 { // the agent has warned of a damaged file
		files = append(files, installed{gates.File(c), 0o600, gates.Encode(learnt)})
	}
	agent, programErr := ownFiles(c, r.Journal)
	settings, settingsErr := c.CopyTo(config.DefaultFile)
	mark, markErr := json.Marshal(marker{markerVersion, r.Binding, r.Format, ownServices(r), network.AddressesIn(append(user.Text(), r.UserData...)), user.success, user.Configs(), ""})
	if err := cmp.Or(programErr, settingsErr, markErr); err != nil {
		return nil, fmt.Errorf("copy the agent for the new system: %w", err)
	}
	for _, s := range settings {
		files = append(files, installed{s.Path, 0o600, s.Data})
	}
	return append(slices.Concat(files, agent), installed{markerPath(c), 0o600, mark}), nil
}

// ownFiles returns this program with its unit, the hostname and the journal.
func ownFiles(c *config.Config, state []byte) ([]installed, error) {
	program, err := os.ReadFile("/proc/self/exe")
	return []installed{
		{programPath, 0o755, program},
		{unitPath, 0o644, []byte(strings.ReplaceAll(systemd.AgentUnit, "/usr/bin/hostlease-agent", programPath))},
		{"/etc/hostname", 0o644, []byte(c.Name + "\n")},
		{string(journal.In(c.StateDir)), 0o600, state},
	}, err
}

func namedFiles(c *config.Config) (files []installed, _ error) {
	for _, named := range c.Files() {
		if slices.ContainsFunc(files, func(f installed) bool { return f.path == named.Path }) {
			continue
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

func readSmall(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > maxFileBytes) {
		return nil, errors.New(path + " is not a plain file of at most 64 MiB")
	}
	return os.ReadFile(path)
}
