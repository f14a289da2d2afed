// Package gates keeps the addresses of the gate that the agent has learnt.
//
// They only add to etcd.endpoints, so a file that cannot be read stops nothing.
package gates

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/durable"
	"github.com/hostlease/hostlease/lease"
)

const version = 1

type stored struct {
	Version int      `json:"version"`
	URLs    []string `json:"urls"`
}

// File is where the addresses are kept.
func File(c *config.Config) string { return filepath.Join(c.StateDir, "gates.json") }

// Load returns what was learnt, which is nothing if there is an error.
func Load(c *config.Config) ([]string, error) {
	s, err := durable.ReadJSON[stored](File(c), version, version)
	if errors.Is(err, fs.ErrNotExist) || c.Etcd.Plain() {
		return nil, nil
	}

	if err == nil {
		err = lease.CheckGateURLs(s.URLs)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not used: %w; the agent writes it anew once it reaches the gate by etcd.endpoints", File(c), err)
	}
	return s.URLs, nil
}

// Encode returns the file's content.
func Encode(learnt []string) []byte {
	data, _ := json.Marshal(stored{version, learnt}) // strings always encode
	return append(data, '\n')
}

// Save replaces what was learnt.
func Save(c *config.Config, learnt []string) error {
	return durable.WriteFile(File(c), Encode(learnt), 0o600)
}

// All returns the addresses that the agent uses, with those of its config first.
func All(c *config.Config, learnt []string) (all []string) {
	for _, url := range slices.Concat(c.Etcd.Endpoints, learnt) {
		if !slices.Contains(all, url) {
			all = append(all, url)
		}
	}
	return all
}
