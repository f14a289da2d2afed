// Package cloudconfig reads the part of cloud-init's format that the kubeadm
// bootstrap provider emits. It does no I/O.
//
// Nothing is skipped: what cannot be applied is an error that names the key or
// expression. No error quotes a value, since any may be a secret.
package cloudconfig

import (
	"bytes"
	"errors"
	"slices"
	"strings"
)

// Sentinel is the file that only a successful kubeadm leaves.
const Sentinel = "/run/cluster-api/bootstrap-success.complete"

// diskKeys pass only if they are empty, as the kubeadm provider may emit them.
var diskKeys = []string{"disk_setup", "fs_setup", "mounts"}

// Config is what the data asks for.
type Config struct {
	BootCmd, RunCmd Commands
	Files           []File
	Users           []User
	NTP             NTP
}

// Commands are the lines of one shell script.
type Commands []string

// NTP is zero if the host's time service is to be left alone.
type NTP struct {
	Enabled        bool
	Servers, Pools []string
}

// Parse fills in the data's variables and checks all that needs no host.
func Parse(data []byte, vars Variables) (*Config, error) {
	text, err := expand(string(data), vars)
	if err != nil {
		return nil, err
	}
	top, err := readDocument(text)
	if err != nil {
		return nil, err
	}
	c := &Config{}
	known := fields{
		"bootcmd":     func(v value) { c.BootCmd = readCommands(v) },
		"runcmd":      func(v value) { c.RunCmd = readCommands(v) },
		"write_files": func(v value) { c.Files = each(v, readFile) },
		"users":       func(v value) { c.Users = readUsers(v) },
		"ntp":         func(v value) { c.NTP = readNTP(v) },
	}
	for _, key := range diskKeys {
		known[key] = func(v value) {
			if !v.empty() {
				v.fail("is not supported; prepare disks and mounts in hooks.provision or a command")
			}
		}
	}
	top.fields(known)
	if err := top.reader.err(); err != nil {
		return nil, err
	}
	return c, nil
}

// WritesSentinel reports whether a command, or a script among the files, names
// the sentinel.
func (c *Config) WritesSentinel() bool {
	inCommand := func(line string) bool { return strings.Contains(line, Sentinel) }
	inScript := func(f File) bool {
		return bytes.HasPrefix(f.Content, []byte("#!")) && bytes.Contains(f.Content, []byte(Sentinel))
	}
	return slices.ContainsFunc(slices.Concat(c.BootCmd, c.RunCmd), inCommand) || slices.ContainsFunc(c.Files, inScript)
}

// expand checks the header, and renders the text if that says it is a template.
func expand(text string, vars Variables) (string, error) {
	first, rest, _ := strings.Cut(strings.TrimSpace(text), "\n")
	template := strings.EqualFold(strings.Join(strings.Fields(first), ""), "##template:jinja")
	if template {
		first, _, _ = strings.Cut(strings.TrimSpace(rest), "\n")
	}
	if words := strings.Fields(first); len(words) == 0 || words[0] != "#cloud-config" {
		return "", errors.New("it has no #cloud-config line; put one first, or after '## template: jinja'")
	}
	if template {
		return render(text, vars)
	}
	return text, nil
}

func readCommands(v value) Commands {
	return each(v, func(command value) string {
		if !command.isList() {
			return command.text()
		}
		quoted := func(word value) string { return "'" + strings.ReplaceAll(word.text(), "'", `'\''`) + "'" }
		return strings.Join(each(command, quoted), " ")
	})
}

func readNTP(v value) (n NTP) {
	var enabled *bool
	address := func(v value) string { return v.matching(hostPattern, "a host name or an IP address") }
	v.fields(fields{
		"enabled": func(v value) { enabled = v.optionalFlag() },
		"servers": func(v value) { n.Servers = each(v, address) },
		"pools":   func(v value) { n.Pools = each(v, address) },
	})
	n.Enabled = len(n.Servers)+len(n.Pools) > 0
	if enabled != nil {
		n.Enabled = *enabled
	}
	if !n.Enabled {
		return NTP{}
	}
	return n
}
