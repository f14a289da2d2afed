// Package cloudconfig reads the part of cloud-init's format that cluster
// templates use. It does no I/O.
//
// Nothing is skipped: what cannot be applied is an error that names the key and
// what to write instead. No error quotes a value, since any may be a secret.
package cloudconfig

import (
	"strings"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/packages"
)

// Config is what the data asks for.
type Config struct {
	BootCmd, RunCmd Commands
	Files           []File
	Groups          []Group
	Users           []User
	RootKeys        []string
	CACerts         CACerts
	NTP             NTP
	Packages        packages.Request
	Storage
	// Hostnames are what the data calls the host, which keeps its name.
	Hostnames []string
	// Notes say where the data does less than it seems to.
	Notes []string
}

// Source is one cloud-config.
type Source struct {
	Name, MergeType string
	Text            []byte
	// LinesBefore is added to the line of an error.
	LinesBefore int
}

// Commands are the lines of one shell script.
type Commands []string

// Script has no -e, as in cloud-init.
func (c Commands) Script() []byte { return []byte("#!/bin/sh\n" + strings.Join(c, "\n") + "\n") }

// Parse merges the sources, and checks all that needs no host.
func Parse(sources ...Source) (*Config, error) {
	c := &Config{}
	top, err := c.merge(&reader{budget: maxBytes}, sources)
	if err != nil {
		return nil, err
	}
	var access access
	var names hostnames
	aliases := deviceAliases{}
	known := c.commandsAndFiles().with(access.fields(c), names.fields(), c.packageFields(), c.fields(aliases), fields{
		"ca_certs": func(v value) { c.CACerts = readCACerts(v) },
		"ca-certs": func(v value) { c.CACerts = readCACerts(v) },
		"ntp":      func(v value) { c.NTP = readNTP(v) },
	})
	top.fieldsOr(known, c.otherKey)
	access.grant(c)
	if err := top.reader.err(); err != nil {
		return nil, err
	}
	c.resolve(aliases)
	c.Hostnames = names.wanted()
	return c, nil
}

// Outline reads only the commands and the files, for an image's cloud-init. It
// refuses what that would skip or fail on, and passes every other key.
func Outline(sources ...Source) (*Config, error) {
	c := &Config{}
	top, err := c.merge(&reader{budget: maxBytes, forCloudInit: true}, sources)
	if err != nil {
		return nil, err
	}
	top.fieldsOr(c.commandsAndFiles(), func(string, value, value) {})
	c.Notes = append(c.Notes, top.reader.doubts...)
	return c, top.reader.err()
}

// IsEmpty reports whether a valid cloud-config has no key.
func IsEmpty(text []byte) bool {
	top, err := readDocument(&reader{}, Source{Text: text})
	return err == nil && top.empty()
}

func (c *Config) commandsAndFiles() fields {
	return fields{
		"bootcmd":     func(v value) { c.BootCmd = readCommands(v) },
		"runcmd":      func(v value) { c.RunCmd = readCommands(v) },
		"write_files": func(v value) { c.Files = each(v, readFile) },
	}
}

func readCommands(v value) Commands {
	return each(v, func(command value) string {
		if command.isList() {
			quoted := func(word value) string { return "'" + strings.ReplaceAll(word.text(), "'", `'\''`) + "'" }
			return strings.Join(each(command, quoted), " ")
		}
		if tag := command.node.ShortTag(); v.reader.forCloudInit && (tag == "!!int" || tag == "!!float" || command.node.Style == 0 && oldBool.MatchString(command.node.Value)) {
			command.fail("must be text, or cloud-init runs none of the commands; put it in quotes")
		}
		return command.text()
	})
}
