package netconfig

import (
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	// resolverSettings may name servers, besides a network manager's files.
	resolverSettings = []string{
		"etc/systemd/resolved.conf", "etc/systemd/resolved.conf.d/*.conf", "etc/NetworkManager/conf.d/*.conf",
		"etc/dhcp/dhclient.conf", "etc/dhcpcd.conf", "etc/resolvconf/resolv.conf.d/head", "etc/resolvconf/resolv.conf.d/base", "etc/sysconfig/network/config",
	}
	// dhclient alone writes resolv.conf without saying so.
	dhclientLeases = []string{"var/lib/dhcp/dhclient*.lease*", "var/lib/dhclient/*.lease*"}
	generated      = regexp.MustCompile(`(?im)^[#;].*(generated|created by|managed by)`)
)

// resolvers looks behind a local stub, which the new system may not have.
func resolvers(root string) (servers, search []string) {
	for _, path := range []string{"etc/resolv.conf", "run/systemd/resolve/resolv.conf", "run/NetworkManager/no-stub-resolv.conf"} {
		for line := range strings.Lines(text(filepath.Join(root, path))) {
			switch words := strings.Fields(line); {
			case len(words) < 2:
			case words[0] == "search", words[0] == "domain":
				search = slices.DeleteFunc(words[1:], func(domain string) bool { return domain == "." })
			case words[0] == "nameserver":
				if ip, err := netip.ParseAddr(words[1]); err == nil && !ip.IsLoopback() && ip.Zone() == "" {
					servers = append(servers, ip.String())
				}
			}
		}
		if len(servers) > 0 {
			return servers, search
		}
	}
	return nil, nil
}

// chosenResolvers has the addresses that an operator, and no lease, gave the resolver.
func chosenResolvers(root string) map[netip.Addr]bool {
	chosen := spelledOut(root, resolverSettings...)
	path := filepath.Join(root, "etc/resolv.conf")
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || generated.MatchString(text(path)) {
		return chosen
	}
	leased := spelledOut(root, dhclientLeases...)
	for ip := range spelledOut(root, "etc/resolv.conf") {
		chosen[ip] = chosen[ip] || !leased[ip]
	}
	return chosen
}

// nameServers leaves out, for a link without a static address, those that come back with its lease.
func (n Network) nameServers(of ...family) []string {
	static := slices.ContainsFunc(of, func(f family) bool { return len(f.addresses) > 0 })
	dynamic := slices.ContainsFunc(of, family.dynamic)
	return slices.DeleteFunc(slices.Clone(n.dns), func(server string) bool {
		ip, _ := netip.ParseAddr(server) // resolvers has parsed it
		return !static && (!dynamic || !n.chosen[ip])
	})
}

func ofFamily(servers []string, ipv6 bool) []string {
	return slices.DeleteFunc(servers, func(server string) bool { return strings.Contains(server, ":") != ipv6 })
}
