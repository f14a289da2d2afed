package userdata

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/cloudconfig"
	"github.com/hostlease/hostlease/agent/internal/rootfs"
)

// Sentinel is the file by which a bootstrap tells Cluster API that it has succeeded.
const Sentinel = "/run/cluster-api/bootstrap-success.complete"

const (
	// serviceLimit bounds the wait for a service that is to make the sentinel.
	serviceLimit    = 30 * time.Minute
	serviceInterval = 200 * time.Millisecond
)

// namesSentinel passes over comments, and a unit's conditions.
var namesSentinel = regexp.MustCompile(`(?m)^[ \t]*(?:[^#\s].*)?bootstrap-success\.complete`)

var unitCondition = regexp.MustCompile(`(?m)^[ \t]*(Condition|Assert)\w+=.*`)

// Success says how a bootstrap is judged, in place and with an image.
type Success struct {
	// NeedsSentinel says that the data names it.
	NeedsSentinel bool `json:"needsSentinel,omitempty"`
	// Services may make it after the commands have ended.
	Services []string `json:"services,omitempty"`
	// Strict says that the data has a script. Its author chose its exit status,
	// while that of runcmd is only its last command's.
	Strict bool `json:"strict,omitempty"`
}

func (d Document) success(c *cloudconfig.Config) (s Success) {
	commands := slices.Concat(c.BootCmd.Script(), c.RunCmd.Script())
	for _, p := range d.Parts {
		if s.Strict = s.Strict || p.Kind == Script; p.Kind != CloudConfig {
			commands = append(append(commands, p.Data...), '\n')
		}
	}
	var makers []string
	isScript := func(f cloudconfig.File) bool { return bytes.HasPrefix(f.Content, []byte("#!")) }
	for _, f := range c.Files {
		if isScript(f) {
			commands = append(append(commands, f.Content...), '\n')
		}
		if bytes.Contains(f.Content, []byte(path.Base(Sentinel))) && namesSentinel.Match(unitCondition.ReplaceAll(f.Content, nil)) && len(makers) < maxParts {
			makers = append(makers, path.Base(f.Path))
		}
	}
	named := func(text []byte) func(string) bool {
		return func(name string) bool { return bytes.Contains(text, []byte(strings.TrimSuffix(name, ".service"))) }
	}
	s.NeedsSentinel = namesSentinel.Match(commands) || slices.ContainsFunc(makers, named(commands))
	for _, f := range c.Files {
		unit := path.Base(f.Path)
		if path.Ext(unit) == ".service" && (slices.Contains(makers, unit) || slices.ContainsFunc(makers, named(f.Content))) && len(s.Services) < maxParts && named(commands)(unit) {
			s.NeedsSentinel, s.Services = true, append(s.Services, unit)
		}
	}
	return s
}

// SuccessOfScript is that of data which is one script.
func SuccessOfScript(script []byte) Success {
	return Document{Parts: []Part{{Kind: Script, Data: script}}}.success(&cloudconfig.Config{})
}

// ClearSentinel removes the last tenant's, and returns where it is.
func ClearSentinel(tree rootfs.FS) (rootfs.Name, error) {
	folder, err := tree.Resolve(path.Dir(Sentinel))
	name := path.Join(string(folder), path.Base(Sentinel))
	if err == nil {
		err = tree.Remove(name)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("remove the last bootstrap's sentinel: %w", err)
	}
	return rootfs.Name(name), nil
}

// Await reports whether the sentinel is there, once no service is at work on it.
func (s Success) Await(ctx context.Context, tree rootfs.FS) bool {
	ctx, cancel := context.WithTimeout(ctx, serviceLimit)
	defer cancel()
	for ticks := time.Tick(serviceInterval); !tree.Has(Sentinel) && len(s.Services) > 0; <-ticks {
		if running, err := tree.System.Systemd().Running(ctx, s.Services...); ctx.Err() != nil || err == nil && !running {
			break
		}
	}
	return tree.Has(Sentinel)
}

// Forgives reports whether the exit status of runcmd does not count.
func (s Success) Forgives(sentinelExists bool) bool { return sentinelExists && !s.Strict }
