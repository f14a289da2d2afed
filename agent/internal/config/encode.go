package config

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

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
