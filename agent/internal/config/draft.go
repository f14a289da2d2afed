package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Draft is the config of a server that may be yet to join. Only its syntax is checked.
type Draft struct {
	*Config
	// Enrolled says that agent.yaml itself names a gate, or that any file names a key.
	Enrolled bool
}

// LoadDraft takes a file that is missing for an empty one.
func LoadDraft(file string) (Draft, error) {
	data, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Draft{}, &Error{file, fmt.Errorf("%w; run as root, and check --config-dir", errors.Unwrap(err))}
	}
	own, err := merge([]Source{{file, data}})
	if err != nil {
		return Draft{}, err
	}
	all, err := withDropIns(Source{file, data})
	if err != nil {
		return Draft{}, err
	}
	return Draft{all, len(own.Etcd.Endpoints) > 0 || all.Etcd.KeyFile != ""}, nil
}

// WithEnrolment returns the text for agent.yaml. Its other keys stay.
func (d Draft) WithEnrolment(name string, etcd Etcd) ([]byte, error) {
	var enrolment, old yaml.Node
	if err := errors.Join(yaml.Unmarshal(d.sources[0].Data, &old), enrolment.Encode(struct {
		Name string `yaml:"name"`
		Etcd Etcd   `yaml:"etcd"`
	}{name, etcd})); err != nil {
		return nil, err
	}
	for _, top := range old.Content {
		for pair := range slices.Chunk(top.Content, 2) {
			if key := pair[0].Value; key != "name" && key != "etcd" {
				enrolment.Content = append(enrolment.Content, pair...)
			}
		}
	}
	text := bytes.NewBufferString("# Enrolment format 1. Settings of your own go into " + DropInFolder + "/*.yaml.\n")
	encoder := yaml.NewEncoder(text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(&enrolment), encoder.Close())
	return text.Bytes(), err
}

// Check returns what Load would, were text the content of agent.yaml.
func (d Draft) Check(text []byte) (*Config, error) {
	c, err := merge(slices.Concat([]Source{{d.file, text}}, d.sources[1:]))
	if err != nil {
		return nil, err
	}
	return c, c.verify((*Config).check)
}
