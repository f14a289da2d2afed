package binding

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

var thisServer = Server{Host: "h", NodeName: "h", ProviderID: ProviderID("h", "b", nil), IPs: []string{"192.0.2.1", "2001:db8::1"}, MachineID: "m", SystemUUID: "u"}

func TestMatchOfNodeAndServer(t *testing.T) {
	here, there := []string{"192.0.2.1"}, []string{"192.0.2.2"}
	for name, tc := range map[string]struct {
		node Node
		want Match
	}{
		"the providerID settles it":               {Node{Name: "x", ProviderID: ProviderID("h", "b", nil), IPs: there, MachineID: "other"}, Certain},
		"another tenant's only names the host":    {Node{Name: "x", ProviderID: ProviderID("h", "c", nil), IPs: here, MachineID: "m"}, Namesake},
		"another host's is that host's":           {Node{Name: "h.example.com", ProviderID: ProviderID("g", "c", nil), IPs: here, MachineID: "m"}, Unrelated},
		"the name and no providerID":              {Node{Name: "h"}, Certain},
		"also on a tunnel's address":              {Node{Name: "h", IPs: there}, Certain},
		"but not with another machine ID":         {Node{Name: "h", IPs: here, MachineID: "other"}, Namesake},
		"nor with another UUID":                   {Node{Name: "h", IPs: here, MachineID: "m", SystemUUID: "other"}, Namesake},
		"a system that was installed anew":        {Node{Name: "h", IPs: here, MachineID: "other", SystemUUID: "u"}, Certain},
		"an FQDN and an address":                  {Node{Name: "H.example.com", IPs: here}, Certain},
		"in any spelling":                         {Node{Name: "h.example.com", IPs: []string{"2001:DB8:0::1"}}, Certain},
		"an FQDN and a UUID, on a tunnel":         {Node{Name: "h.example.com", IPs: there, SystemUUID: "U"}, Certain},
		"an FQDN alone":                           {Node{Name: "h.example.com"}, Namesake},
		"the same short name at another site":     {Node{Name: "h.example.org", IPs: there}, Unrelated},
		"a foreign providerID, name and address":  {Node{Name: "h", ProviderID: "rke2://h", IPs: here}, Certain},
		"a foreign providerID and the name alone": {Node{Name: "h", ProviderID: "rke2://h"}, Namesake},
		"a foreign providerID, elsewhere":         {Node{Name: "h", ProviderID: "aws:///i-1", IPs: there}, Namesake},
		"any name, the machine ID and an address": {Node{Name: "x", IPs: here, MachineID: "m"}, Certain},
		"any name and both IDs":                   {Node{Name: "x", MachineID: "m", SystemUUID: "u"}, Certain},
		"an address alone":                        {Node{Name: "x", IPs: here}, Probable},
		"an address that another server has now":  {Node{Name: "x", IPs: here, MachineID: "other"}, Unrelated},
		"a copied disk on a board with that UUID": {Node{Name: "x", IPs: there, MachineID: "m", SystemUUID: "u"}, Unrelated},
		"a name that only starts with the host's": {Node{Name: "h2.example.com"}, Unrelated},
	} {
		if got := thisServer.Match(&tc.node); got != tc.want {
			t.Errorf("%s: got %d, want %d", name, got, tc.want)
		}
	}
}

func TestPickNeverTakesAnotherServersNodeForOurs(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	oneOf := func(values ...string) string { return values[random.IntN(len(values))] }
	for range 5000 {
		nodes := make([]*Node, 4)
		for i, name := range []string{"h", "h.example.com", "h.example.org", "x"} {
			nodes[i] = &Node{
				Name: name, Ready: random.IntN(2) == 0, ProviderID: oneOf("", "rke2://h", ProviderID("h", "c", nil), ProviderID("g", "b", nil)),
				IPs: strings.Fields(oneOf("", "192.0.2.1", "192.0.2.2")), MachineID: oneOf("", "m", "other"), SystemUUID: oneOf("", "u", "other"),
			}
		}
		i := thisServer.Pick(nodes)
		if i < 0 {
			t.Fatalf("a Node with the host's very name was overlooked: %+v", nodes[0])
		}
		picked := nodes[i]
		if thisServer.Match(picked) >= Probable && (picked.SystemUUID == "other" || HostOf(picked.ProviderID) != "" || picked.MachineID == "other" && picked.SystemUUID != "u") {
			t.Fatalf("%+v would be drained", picked)
		}
		if slices.ContainsFunc(nodes, func(n *Node) bool { return thisServer.Match(n) > thisServer.Match(picked) }) {
			t.Fatalf("%+v hides a better match", picked)
		}
		if slices.Reverse(nodes); nodes[thisServer.Pick(nodes)] != picked {
			t.Fatalf("the choice of %+v depends on the order", picked)
		}
	}
}

// onHost gives the host an address, and a Node that has it.
