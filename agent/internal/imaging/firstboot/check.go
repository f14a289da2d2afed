package firstboot

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/imaging/netconfig"
	"github.com/hostlease/hostlease/agent/internal/rootfs"
)

const maxHostname = 64

// Every image can write and keeps what is in lasting, but for what is in passing.
var (
	lasting = []string{"/etc", "/var", "/opt", "/srv", "/root", "/home", "/usr/local"}
	passing = []string{"/var/run", "/var/lock", "/var/tmp", cloudFolder}
)

// CheckHost returns why Build would fail whatever the data. It waits for no server.
func CheckHost(c *config.Config) error {
	_, err := readHost(c)
	return err
}

func readHost(c *config.Config) (carried netconfig.Network, _ error) {
	switch {
	case len(c.Name) > maxHostname:
		return carried, fmt.Errorf("the name %s cannot be a hostname; enrol the host under one of at most %d characters", c.Name, maxHostname)
	case c.Etcd.CAFile == "" && c.Etcd.CertFile != "":
		return carried, errors.New("the system's CAs are not carried over; name the coordinator's in etcd.caFile")
	}
	for _, endpoint := range c.Etcd.Endpoints {
		if err := checkName(c, endpoint); err != nil {
			return carried, fmt.Errorf("etcd.endpoints: %w", err)
		}
	}
	// No system boots from a test root, whose state is in some temporary folder.
	err := c.System().Do(func() (err error) {
		for _, named := range append([]config.NamedFile{{Key: "stateDir", Path: c.StateDir}}, c.Files()...) {
			if !rootfs.WithinAny(named.Path, lasting) || rootfs.WithinAny(named.Path, passing) {
				return fmt.Errorf("%s is %s, which a new system may not write or keep; move it to a lasting folder in %s", named.Key, named.Path, strings.Join(lasting, ", "))
			}
		}
		carried, err = netconfig.Read()
		return err
	})
	return carried, err
}

// checkName refuses a name that the new system may not be able to look up.
func checkName(c *config.Config, endpoint string) error {
	hosts, _ := os.ReadFile(filepath.Join(c.Root, "etc/hosts")) // without it, no name depends on it
	for line := range strings.Lines(strings.ToLower(string(hosts))) {
		line, _, _ = strings.Cut(line, "#")
		if u, err := url.Parse(strings.ToLower(endpoint)); err == nil && slices.Index(strings.Fields(line), u.Hostname()) > 0 {
			return fmt.Errorf("%s is in /etc/hosts, which is not carried over; move it to DNS, or write the address", u.Hostname())
		}
	}
	return nil
}
