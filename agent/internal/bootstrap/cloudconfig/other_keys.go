package cloudconfig

import (
	"slices"
	"strings"
)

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

// hostnames are the keys that would rename the host.
type hostnames struct {
	names    []string
	preserve bool
}

func (h *hostnames) fields() fields {
	add := func(v value) { h.names = append(h.names, strings.Fields(v.line())...) }
	return fields{"hostname": add, "fqdn": add, "preserve_hostname": func(v value) { h.preserve = v.flag() }}
}

func (h *hostnames) wanted() []string {
	if h.preserve {
		return nil
	}
	return h.names
}
