package cloudconfig

import (
	"encoding/pem"
	"regexp"
	"slices"
	"strings"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/packages"
)

// TimeClient is a value of ntp_client.
type TimeClient string

// The clients. With none, the host's own is taken.
const (
	Chrony    TimeClient = "chrony"
	Timesyncd TimeClient = "systemd-timesyncd"
	NTPd      TimeClient = "ntp"
)

// NTP is zero if the host's time service is to be left alone.
type NTP struct {
	Enabled                      bool
	Client                       TimeClient
	Servers, Pools, Peers, Allow []string
}

// Sources are all that the time is taken from.
func (n NTP) Sources() []string { return slices.Concat(n.Servers, n.Pools, n.Peers) }

var (
	hostPattern   = regexp.MustCompile(`^[\w:][\w.:%-]*$`)
	subnetPattern = regexp.MustCompile(`^[\w:][\w.:/]*$`)
	// A name cannot pass for an option. apt would remove one that ends in a hyphen.
	packagePattern = regexp.MustCompile(`^[\w@/*]([\w@/*.+:~=()^-]*[\w*+~)^])?$`)
)

func readNTP(v value) (n NTP) {
	var enabled *bool
	addresses := func(to *[]string) func(value) {
		return func(v value) {
			*to = each(v, func(v value) string { return v.matching(hostPattern, "a host name or an IP address") })
		}
	}
	v.fields(fields{
		"enabled": func(v value) { enabled = v.optionalFlag() },
		"servers": addresses(&n.Servers), "pools": addresses(&n.Pools), "peers": addresses(&n.Peers),
		"allow": func(v value) {
			n.Allow = each(v, func(v value) string { return v.matching(subnetPattern, "a subnet") })
		},
		"ntp_client": func(v value) {
			if n.Client = TimeClient(strings.ToLower(v.line())); n.Client == "auto" {
				n.Client = ""
			} else if !slices.Contains([]TimeClient{"", Chrony, Timesyncd, NTPd}, n.Client) {
				v.fail("must be auto, %s, %s or %s", Chrony, Timesyncd, NTPd)
			}
		},
		"config": unless("write the client's config with write_files, and restart it in runcmd"),
	})
	n.Enabled = len(n.Sources()) > 0 || n.Client != ""
	if enabled != nil {
		n.Enabled = *enabled
	}
	if !n.Enabled {
		return NTP{}
	}
	return n
}

// CACerts changes what the system trusts.
type CACerts struct {
	Trusted        []string
	RemoveDefaults bool
}

func readCACerts(v value) (c CACerts) {
	certificate := func(v value) string {
		text := v.text()
		if block, _ := pem.Decode([]byte(text)); block == nil || !strings.HasSuffix(block.Type, "CERTIFICATE") || strings.Contains(text, "PRIVATE KEY") {
			v.fail("must be a certificate in PEM and no key, written as a block after '|'")
		}
		return text
	}
	v.hyphenatedFields(fields{
		"trusted":         func(v value) { c.Trusted = oneOrEach(v, certificate) },
		"remove_defaults": func(v value) { c.RemoveDefaults = v.flag() },
	})
	return c
}

func (c *Config) packageFields() fields {
	r := &c.Packages
	known := fields{"packages": func(v value) { r.Install = slices.Concat(oneOrEach(v, readPackages)...) }}
	for _, prefix := range []string{"package_", "apt_"} {
		known[prefix+"update"] = func(v value) { r.Update = v.flag() || r.Update }
		known[prefix+"upgrade"] = func(v value) { r.Upgrade = v.flag() || r.Upgrade }
		known[prefix+"reboot_if_required"] = func(v value) {
			if v.flag() {
				c.Notes = append(c.Notes, v.key+" reboots nothing in place; a new kernel waits for the host's next boot")
			}
		}
	}
	return known
}

func readPackages(v value) (found []packages.Package) {
	if !v.isMapping() {
		return []packages.Package{readPackage(v)}
	}
	v.fields(fields{"apt": func(v value) { found = each(v, readPackage) }, "snap": unless(remedies["snap"])})
	return found
}

func readPackage(v value) packages.Package {
	words := oneOrEach(v, func(v value) string { return v.matching(packagePattern, "one package's name or version") })
	if len(words) != 1 && len(words) != 2 {
		v.fail("must be NAME or [NAME, VERSION]")
		return packages.Package{}
	}
	return packages.Package{Name: words[0], Version: strings.Join(words[1:], "")}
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
