// Package cloudconfig reads the part of cloud-init's format that cluster
// templates use. It does no I/O.
//
// Only idleKeys are skipped. What else cannot be applied is an error that names the key
// and what to write instead. No error quotes a value, since any may be a secret.
package cloudconfig

import (
	"slices"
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

// idleKeys steer cloud-init itself, or the first boot of a new image.
var idleKeys = []string{
	"final_message", "output", "reporting", "merge_how", "merge_type", "datasource", "datasource_list", "vendor_data", "updates",
	"growpart", "resize_rootfs", "create_hostname_file", "prefer_fqdn_over_hostname",
	"ssh", "ssh_deletekeys", "ssh_genkeytypes", "ssh_quiet_keygen", "ssh_publish_hostkeys", "allow_public_ssh_keys", "disable_root_opts",
	"no_ssh_fingerprints", "authkey_hash", "ssh_fp_console_blacklist", "ssh_key_console_blacklist",
}

// remedies say what to write in place of a key of cloud-init's that is not applied.
var remedies = map[string]string{
	"apt":              "write the source and its key with write_files, which comes before packages",
	"yum_repos":        "write the repository to /etc/yum.repos.d with write_files, which comes before packages",
	"zypper":           "write the repository to /etc/zypp/repos.d with write_files, which comes before packages",
	"snap":             "run 'snap install' in runcmd",
	"chpasswd":         "give the user hashed_passwd under users",
	"password":         "give the user hashed_passwd under users",
	"ssh_pwauth":       "write PasswordAuthentication to a file in /etc/ssh/sshd_config.d with write_files, and reload sshd in runcmd",
	"ssh_keys":         "the host keeps its own SSH keys; remove it",
	"ssh_import_id":    "list the keys in ssh_authorized_keys",
	"timezone":         "run 'timedatectl set-timezone' in runcmd",
	"locale":           "run 'localectl set-locale' in runcmd",
	"manage_etc_hosts": "append to /etc/hosts with write_files",
	"resolv_conf":      "write /etc/resolv.conf, or a file in /etc/systemd/resolved.conf.d, with write_files",
	"swap":             "the kubelet wants none by default; remove it, or run mkswap and swapon in runcmd",
	"power_state":      "a bootstrap cannot outlast a reboot; remove it, or give the Machine an image",
	"phone_home":       "run curl at the end of runcmd",
	"network":          "cloud-init too ignores it in user data; set the network up on the host",
}

func (c *Config) otherKey(name string, key, v value) {
	switch {
	case slices.Contains(idleKeys, name):
	case remedies[name] == "":
		key.fail("is not supported; check its spelling, do its work in write_files or runcmd, or give the Machine an image")
	case !asksNothing(name, v):
		key.fail("is not supported; %s", remedies[name])
	}
}

func asksNothing(name string, v value) bool {
	switch name {
	case "manage_etc_hosts", "locale":
		return v.empty() || v.isFalse()
	case "ssh_pwauth":
		return v.empty() || v.node.Value == "unchanged"
	case "chpasswd", "swap":
		for key, v := range v.pairsIfMapping() {
			if key.node.Value == "size" && v.node.Value == "0" {
				return true
			} else if key.node.Value != "expire" && key.node.Value != "filename" {
				return false
			}
		}
		return v.null() || v.isMapping()
	}
	return v.empty()
}
