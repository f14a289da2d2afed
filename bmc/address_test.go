package bmc

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestParseAddress(t *testing.T) {
	for text, want := range map[string]string{
		"10.0.0.5":              "ipmi://10.0.0.5:623",
		"bmc.example:6230":      "ipmi://bmc.example:6230",
		"libvirt://bmc.example": "ipmi://bmc.example:623",
		"fd00::5":               "ipmi://[fd00::5]:623",
		"[fd00::5]:6230":        "ipmi://[fd00::5]:6230",

		"IPMI://bmc/?privilegeLevel=operator&ciphersuite=3": "ipmi://bmc:623",
		"redfish://bmc":                                   "redfish://bmc:443",
		"redfish+https://bmc:8443/redfish/v1/":            "redfish://bmc:8443",
		"redfish+http://[fd00::5]/redfish/v1/Systems/1/":  "redfish+http://[fd00::5]:80/redfish/v1/Systems/1",
		"idrac-virtualmedia://bmc/redfish/v1/Systems/S.1": "redfish://bmc:443/redfish/v1/Systems/S.1",
		"ilo5-redfish+http://bmc/redfish/v1/Systems":      "redfish+http://bmc:80",
	} {
		if got, err := ParseAddress(" " + text + "\n"); err != nil || got.String() != want {
			t.Errorf("%q: got %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestBadAddresses(t *testing.T) {
	for text, want := range map[string]string{
		"":                               "no valid host",
		"-oProxy":                        "no valid host",
		"redfish://fd00::5":              "in brackets",
		"admin:hunter2":                  "no valid host",
		"ipmi://admin:hunter2@bmc":       "must not hold credentials",
		"https://bmc":                    "redfish://",
		"idrac://bmc":                    "no known kind",
		"redfish+ftp://bmc":              "no known kind",
		"bmc:0":                          "from 1 to 65535",
		"bmc:65536":                      "from 1 to 65535",
		"bmc/redfish/v1":                 "has no path",
		"bmc?ciphersuite=0":              "17 or 3",
		"bmc?privilegelevel=root":        "OPERATOR",
		"bmc?password=hunter2":           "only the options",
		"redfish://bmc?password=hunter2": "no options",

		"bmc?ciphersuite=3;privilegelevel=user": "with &",
		"bmc?ciphersuite=3&CipherSuite=17":      "option twice",
	} {
		if _, err := ParseAddress(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want an error with %q and no password", text, err, want)
		}
	}
}

func TestAnyAddressIsRefusedOrReadsBack(t *testing.T) {
	random, accepted := rand.New(rand.NewPCG(3, 3)), 0
	pieces := strings.Fields("ipmi:// redfish:// redfish+http:// bmc 10.0.0.5 [fd00::5] fd00::5 %25eth0 : :623 / /redfish/v1 /Systems /1 %2F ? # @ - [ ]")
	for range 50_000 {
		var text string
		for range 1 + random.IntN(6) {
			text += pieces[random.IntN(len(pieces))]
		}
		a, err := ParseAddress(text)
		if err != nil {
			continue
		}
		accepted++
		// The zero Address means this very host.
		if again, err := ParseAddress(a.String()); a == (Address{}) || err != nil || again != a {
			t.Fatalf("%q gives %#v, whose text gives %#v, %v", text, a, again, err)
		}
	}
	if accepted < 1000 {
		t.Errorf("only %d addresses were accepted", accepted)
	}
}
