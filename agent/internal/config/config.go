// Package config reads and checks agent.yaml, with the files in agent.d merged over it.
//
// Nothing in a file is ignored: a key that is unknown, has the wrong type or
// asks for something that the agent cannot do is an [Error].
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/hostlease/hostlease/agent/internal/system"
)

// DefaultFile is where the agent looks unless it is told otherwise.
const DefaultFile = "/etc/hostlease/agent.yaml"

// Config is agent.yaml with its defaults filled in and its paths absolute.
type Config struct {
	Name          string        `yaml:"name"`
	Root          string        `yaml:"root"`
	StateDir      string        `yaml:"stateDir"`
	LeaseTTL      time.Duration `yaml:"leaseTTL"`
	ListenAddress string        `yaml:"listenAddress"`
	NodeIP        string        `yaml:"nodeIP"`
	Etcd          Etcd          `yaml:"etcd"`
	BMC           BMC           `yaml:"bmc"`
	Hooks         Hooks         `yaml:"hooks"`
	Clean         Clean         `yaml:"clean"`
	Image         Image         `yaml:"image"`
	Fence         []Fenced      `yaml:"fence"`
	MediaPort     uint16        `yaml:"mediaPort"`

	file    string
	sources []Source
}

// Etcd says how to reach etcd.
type Etcd struct {
	Endpoints []string `yaml:"endpoints"`
	CAFile    string   `yaml:"caFile"`
	CertFile  string   `yaml:"certFile"`
	KeyFile   string   `yaml:"keyFile"`
	Insecure  bool     `yaml:"insecure"`
}

// Hooks are the operator's programs. An empty path is no hook.
type Hooks struct {
	Provision          string        `yaml:"provision"`
	ProvisionTimeout   time.Duration `yaml:"provisionTimeout"`
	Deprovision        string        `yaml:"deprovision"`
	DeprovisionTimeout time.Duration `yaml:"deprovisionTimeout"`
}

// Clean bounds cleaning.
type Clean struct {
	// KeepPaths are as the host sees them, without Root in front.
	KeepPaths []string `yaml:"keepPaths"`
	WipeDisks []string `yaml:"wipeDisks"`
	Reboot    Reboot   `yaml:"reboot"`
	Erase     Erase    `yaml:"erase"`
}

// Error is a fault in the config, which only the operator can mend.
type Error struct {
	File string
	Err  error
}

func (e *Error) Error() string { return e.File + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Load reads the file and its drop-ins. It opens none of the files that they name.
func Load(file string) (*Config, error) {
	data, err := os.ReadFile(file)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, &Error{file, fmt.Errorf("%w; name the agent's config file with --config", failed.Err)}
	}
	c, err := withDropIns(Source{file, data})
	if err == nil {
		err = c.verify((*Config).check)
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// System is this machine, or the test root that the config names.
func (c *Config) System() system.System { return system.At(c.Root) }

// SparingAsNow returns a copy that also spares what the file says by now. An edit
// that waits for a restart can so only lessen what a cleaning destroys.
func (c *Config) SparingAsNow() *Config {
	now, err := Load(c.file)
	if err != nil {
		return c
	}
	both := *c
	both.Clean.KeepPaths = slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.Clean.KeepPaths, now.Clean.KeepPaths))))
	both.Clean.WipeDisks = slices.DeleteFunc(slices.Clone(c.Clean.WipeDisks), func(disk string) bool { return !slices.Contains(now.Clean.WipeDisks, disk) })
	return &both
}

// resolvePaths starts each relative path at agent.yaml's folder, also one from a drop-in.
func (c *Config) resolvePaths() error {
	folder, err := filepath.Abs(filepath.Dir(c.file))
	if err != nil {
		return err
	}
	paths := []*string{
		&c.Root, &c.StateDir, &c.Etcd.CAFile, &c.Etcd.CertFile, &c.Etcd.KeyFile,
		&c.BMC.PasswordFile, &c.BMC.CAFile, &c.Hooks.Provision, &c.Hooks.Deprovision,
	}
	for i := range c.Fence {
		paths = append(paths, &c.Fence[i].PasswordFile, &c.Fence[i].CAFile)
	}
	for _, path := range paths {
		if filepath.IsAbs(*path) {
			*path = filepath.Clean(*path)
		} else if *path != "" {
			*path = filepath.Join(folder, *path)
		}
	}
	return nil
}

// Encode returns a file that loads as c in any folder, under any hostname.
func (c *Config) Encode() ([]byte, error) { return yaml.Marshal(c) }

// NamedFile is a file that a key of the config names.
type NamedFile struct {
	Key, Path string
	Program   bool
}

// Files lists the files that the agent reads or runs.
func (c *Config) Files() []NamedFile {
	files := []NamedFile{
		{"hooks.provision", c.Hooks.Provision, true},
		{"hooks.deprovision", c.Hooks.Deprovision, true},
		{"etcd.caFile", c.Etcd.CAFile, false},
		{"etcd.certFile", c.Etcd.CertFile, false},
		{"etcd.keyFile", c.Etcd.KeyFile, false},
	}
	if c.BMC.Remote() {
		files = append(files, NamedFile{"bmc.passwordFile", c.BMC.PasswordFile, false}, NamedFile{"bmc.caFile", c.BMC.CAFile, false})
	}
	for _, fenced := range c.Fence {
		files = append(files, NamedFile{"fence's passwordFile", fenced.PasswordFile, false}, NamedFile{"fence's caFile", fenced.CAFile, false})
	}
	return slices.DeleteFunc(files, func(f NamedFile) bool { return f.Path == "" })
}
