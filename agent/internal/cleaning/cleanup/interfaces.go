package cleanup

import (
	"context"
	"regexp"
	"slices"

	"github.com/vishvananda/netlink"

	"github.com/hostlease/hostlease/agent/internal/system/network"
)

// clusterInterface matches the names that kube-proxy and CNI plugins give.
var clusterInterface = regexp.MustCompile(`^(cni0|kube-(ipvs0|bridge|dummy-if)|nodelocaldns|` +
	`flannel(0|(-v6)?\.\d+|-wg(-v6)?)|` +
	`cali[0-9a-f]{11}|vxlan(-v6)?\.calico|wireguard\.cali|wg-v6\.cali|` +
	`cilium_\w+|lxc([0-9a-f]{12}|_health))$`)

func surveyInterfaces(_ context.Context, b *Baseline) error {
	links, err := network.Links()
	for _, link := range links {
		b.Interfaces = append(b.Interfaces, link.Attrs().Name)
	}
	return err
}

// Interfaces removes those that the cluster's network added, with their
// addresses and routes.
func (h Host) Interfaces() Task {
	return h.onMachine(func(context.Context) ([]change, error) {
		links, err := network.Links()
		var changes []change
		for _, link := range clusterLinks(links, h.before, h.node.Bridges) {
			changes = append(changes, change{"remove interface " + link.Attrs().Name, func(context.Context) error {
				return netlink.LinkDel(link)
			}})
		}
		return changes, err
	})
}

// clusterLinks picks the new interfaces that have a cluster's name or are one
// of CNI's bridges, and the Pods' ports on those.
func clusterLinks(links []netlink.Link, before Baseline, bridges []string) (found []netlink.Link) {
	isNew := func(link netlink.Link) bool {
		return link.Type() != "device" && !slices.Contains(before.Interfaces, link.Attrs().Name)
	}
	for _, link := range links {
		name := link.Attrs().Name
		configured := before.Known && link.Type() == "bridge" && slices.Contains(bridges, name)
		if !isNew(link) || !configured && !clusterInterface.MatchString(name) {
			continue
		}
		ports := slices.DeleteFunc(slices.Clone(links), func(port netlink.Link) bool {
			return port.Attrs().MasterIndex != link.Attrs().Index
		})
		// A bridge that has taken in anything but Pods may be the host's way out.
		if !slices.ContainsFunc(ports, func(port netlink.Link) bool { return port.Type() != "veth" || !isNew(port) }) {
			found = append(append(found, ports...), link)
		}
	}
	return found
}
