package binding

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// Server is all that can tie a Node to a host. What is not known is empty.
type Server struct {
	Host string
	// NodeName and ProviderID are the ones that its Node should have.
	NodeName, ProviderID string
	// Adopted says that an operator has named the Node.
	Adopted bool
	// Linked names the Node that the Machine API has linked to the Machine.
	Linked                string
	IPs                   []string
	MachineID, SystemUUID string
}

// Match is how much a Node has to do with a Server.
type Match uint8

// The matches, weakest first.
const (
	Unrelated Match = iota
	// Namesake only names the host. It keeps the host from a new Machine and
	// counts as its kubelet, but is never touched.
	Namesake
	// Probable has one thing in common with the server. It is drained too.
	Probable
	// Certain is also given the providerID, and deleted.
	Certain
)

// evidence is what comparing one identifier says.
type evidence int8

const (
	unknown evidence = iota
	agrees
	conflicts
)

func compareID(a, b string) evidence {
	switch {
	case a == "" || b == "":
		return unknown
	case strings.EqualFold(a, b):
		return agrees
	}
	return conflicts
}

func compareIPs(a, b []string) evidence {
	if len(a) == 0 || len(b) == 0 {
		return unknown
	}
	for _, ip := range a {
		if ip = CanonicalIP(ip); slices.ContainsFunc(b, func(other string) bool { return CanonicalIP(other) == ip }) {
			return agrees
		}
	}
	return conflicts
}

// CanonicalIP gives each address one spelling.
func CanonicalIP(ip string) string {
	if addr, err := netip.ParseAddr(ip); err == nil {
		return addr.Unmap().String()
	}
	return ip
}

// ShortName is a host's name without its domain, in lower case.
func ShortName(name string) string {
	short, _, _ := strings.Cut(name, ".")
	return strings.ToLower(short)
}

// sameHostname allows for a domain that only one of the two has.
func sameHostname(a, b string) bool {
	return strings.EqualFold(a, b) || strings.EqualFold(a, ShortName(b)) || strings.EqualFold(ShortName(a), b)
}

// comparison is a Node held against a Server.
type comparison struct {
	named                    bool
	address, machineID, uuid evidence
}

func (s Server) compare(n *Node) comparison {
	c := comparison{
		named:   sameHostname(n.Name, s.NodeName) || sameHostname(n.Name, s.Host),
		address: compareIPs(s.IPs, n.IPs), machineID: compareID(s.MachineID, n.MachineID), uuid: compareID(s.SystemUUID, n.SystemUUID),
	}
	// A Machine API links by address, so its link is no second witness.
	if c.address == unknown && s.Linked == n.Name {
		c.address = agrees
	}
	// The same server, with a system that was installed or sealed anew.
	if c.machineID == conflicts && c.named && c.address == agrees && c.uuid == agrees {
		c.machineID = unknown
	}
	// A kubelet may use the address of a bridge or a tunnel, which the agent leaves out.
	asAgreed := n.Name == s.NodeName && n.ProviderID == ""
	if c.address == conflicts && (asAgreed || c.named && (c.machineID == agrees || c.uuid == agrees)) {
		c.address = unknown
	}
	return c
}

func (c comparison) count(e evidence) (n int) {
	for _, got := range [...]evidence{c.address, c.machineID, c.uuid} {
		if got == e {
			n++
		}
	}
	return n
}

// Match weighs all that ties n to the server. Copies of a disk share a machine
// ID, some boards a UUID, and sites their names and addresses, so an identifier
// that conflicts outweighs those that agree.
func (s Server) Match(n *Node) Match {
	switch host := HostOf(n.ProviderID); {
	case s.ProviderID != "" && n.ProviderID == s.ProviderID, s.Adopted && n.Name == s.NodeName && n.ProviderID == "":
		return Certain
	case host != "" && (host == s.Host || n.Name == s.NodeName):
		return Namesake
	case host != "":
		return Unrelated
	}
	c := s.compare(n)
	switch agreeing := c.count(agrees); {
	case c.count(conflicts) > 0 && n.Name == s.NodeName:
		return Namesake
	case c.count(conflicts) > 0:
		return Unrelated
	case agreeing > 1, agreeing == 1 && c.named, n.Name == s.NodeName && n.ProviderID == "":
		return Certain
	case agreeing == 1:
		return Probable
	case c.named:
		return Namesake
	}
	return Unrelated
}

// Pick returns the index of the server's Node, or -1. Of several that are its
// own, as after a change of hostname, the one whose kubelet runs comes first.
func (s Server) Pick(nodes []*Node) int {
	rank := func(n *Node) []bool {
		match := s.Match(n)
		return []bool{match == Certain, match == Probable, n.Ready, n.ProviderID == s.ProviderID, n.Name == s.NodeName}
	}
	before := func(a, b *Node) bool {
		other := rank(b)
		for i, has := range rank(a) {
			if has != other[i] {
				return has
			}
		}
		return a.Name < b.Name
	}
	best := -1
	for i, n := range nodes {
		if s.Match(n) != Unrelated && (best < 0 || before(n, nodes[best])) {
			best = i
		}
	}
	return best
}

// Mismatch says why a Namesake is not taken for the server's.
func (s Server) Mismatch(n *Node) string {
	differs := func(what, ofNode, ofHost string) string {
		return fmt.Sprintf("its %s is %s, and the host's is %s", what, Quote(ofNode), Quote(ofHost))
	}
	switch c := s.compare(n); {
	case c.uuid == conflicts:
		return differs("system UUID", n.SystemUUID, s.SystemUUID)
	case c.machineID == conflicts:
		return differs("machine ID", n.MachineID, s.MachineID)
	case c.address == conflicts:
		return differs("address", strings.Join(n.IPs, ", "), strings.Join(s.IPs, ", "))
	}
	return "no address, machine ID or system UUID shows that it runs there"
}
