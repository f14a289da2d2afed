package config

import "go.yaml.in/yaml/v3"

// DefaultStateDir is stateDir unless a file sets it.
func DefaultStateDir() string {
	c, _ := merge([]Source{{Path: DefaultFile}}) // no text, no fault
	return c.StateDir
}

// ForNewSystem returns a first agent.yaml at DefaultFile, and what it loads as. It reads no file.
func ForNewSystem(name string, etcd Etcd, disk string, wipeDisks []string, erase Erase) (text []byte, _ *Config, err error) {
	var disks struct {
		Image struct {
			Disk string `yaml:"disk"`
		} `yaml:"image"`
		Clean struct {
			WipeDisks []string `yaml:"wipeDisks,omitempty"`
			Erase     Erase    `yaml:"erase,omitempty"`
		} `yaml:"clean,omitempty"`
	}
	disks.Image.Disk, disks.Clean.WipeDisks, disks.Clean.Erase = disk, wipeDisks, erase
	if text, err = yaml.Marshal(disks); err != nil {
		return nil, nil, err
	}
	draft := Draft{Config: &Config{file: DefaultFile, sources: []Source{{DefaultFile, text}}}}
	if text, err = draft.WithEnrolment(name, etcd); err != nil {
		return nil, nil, err
	}
	c, err := draft.Check(text)
	return text, c, err
}
