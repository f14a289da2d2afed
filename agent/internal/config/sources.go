package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// DropInFolder, beside agent.yaml, has the files that are merged over it.
const DropInFolder = "agent.d"

// Source is one file of a config.
type Source struct {
	Path string
	Data []byte
}

// withDropIns merges the files beside agent.yaml over it, in the order of their names.
func withDropIns(main Source) (*Config, error) {
	sources, folder := []Source{main}, filepath.Join(filepath.Dir(main.Path), DropInFolder)
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, &Error{folder, fmt.Errorf("%w; it must be a folder that this user can read", errors.Unwrap(err))}
	}
	for _, entry := range entries {
		// A .yml counts too: to skip one could lose what it says to keep.
		if ext := filepath.Ext(entry.Name()); ext != ".yaml" && ext != ".yml" || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, &Error{path, fmt.Errorf("%w; mend or remove it", errors.Unwrap(err))}
		}
		sources = append(sources, Source{path, data})
	}
	return merge(sources)
}

// merge lays the sources over the defaults, key by key. A later list replaces an earlier one.
func merge(sources []Source) (*Config, error) {
	c := &Config{
		Root: "/", StateDir: "/var/lib/hostlease", LeaseTTL: 15 * time.Second, ListenAddress: "127.0.0.1:9742",
		BMC:   BMC{Address: InBand},
		Hooks: Hooks{ProvisionTimeout: 30 * time.Minute, DeprovisionTimeout: 2 * time.Minute},
		file:  sources[0].Path, sources: sources,
	}
	for _, s := range sources {
		if err := decode(s.Data, c); err != nil {
			return nil, &Error{s.Path, err}
		}
	}
	if err := c.resolvePaths(); err != nil {
		return nil, &Error{c.file, err}
	}
	return c, nil
}

// verify returns the fault that check finds, under the name of the file that brought it in.
func (c *Config) verify(check func(*Config) error) error {
	fault := check(c)
	if fault == nil {
		return nil
	}
	for last := len(c.sources) - 1; last > 0; last-- {
		if before, err := merge(c.sources[:last]); err != nil || fmt.Sprint(check(before)) != fault.Error() {
			return &Error{c.sources[last].Path, fault}
		}
	}
	return &Error{c.file, fault}
}

// CopyTo returns the files of a config at another path that loads as c does. The
// drop-ins stay files of their own, unless they would mean something else there.
func (c *Config) CopyTo(file string) ([]Source, error) {
	whole, err := c.Encode()
	if err == nil && len(c.sources) > 1 {
		if apart, err := c.apart(file); err == nil && encodesAs(apart, whole) {
			return apart, nil
		}
	}
	return []Source{{file, whole}}, err
}

func (c *Config) apart(file string) ([]Source, error) {
	base, err := merge(c.sources[:1])
	if err != nil {
		return nil, err
	}
	base.Name = c.Name
	data, err := base.Encode()
	copies := []Source{{file, data}}
	for _, s := range c.sources[1:] {
		copies = append(copies, Source{filepath.Join(filepath.Dir(file), DropInFolder, filepath.Base(s.Path)), s.Data})
	}
	return copies, err
}

func encodesAs(sources []Source, want []byte) bool {
	c, err := merge(sources)
	if err != nil || c.check() != nil {
		return false
	}
	got, err := c.Encode()
	return err == nil && bytes.Equal(got, want)
}
