package bmc

import (
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"unicode"
)

// In the text, ^ stands for a password.
func FuzzAddress(f *testing.F) {
	for _, text := range []string{
		"10.0.0.5", " bmc.example:6230\n", "fd00::5", "[fe80::5%25eth0]:623", "IPMI://bmc/?privilegeLevel=operator&ciphersuite=3",
		"redfish+http://[fd00::5]/redfish/v1/Systems/1/", "idrac-virtualmedia://bmc:8443/redfish/v1/Systems/S.1",
		"ipmi://admin:^@bmc", "admin:^", "bmc?password=^", "redfish://bmc?^", "bmc?privilegelevel=user&PrivilegeLevel=operator",
		"redfish://bmc//other/1",
	} {
		f.Add(text)
	}
	const password = "hunter_2" // no scheme, which an error may name
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ReplaceAll(text, "^", password)
		a, err := ParseAddress(text)
		if err != nil {
			if strings.Contains(err.Error(), password) || a != (Address{}) {
				t.Errorf("%q gives %#v and the error %q, want no address and no password", text, a, err)
			}
			return
		}
		for range 8 { // options are read from a map
			if again, _ := ParseAddress("\t" + text + "\r\n"); again != a {
				t.Fatalf("%q gives %#v, and then %#v", text, a, again)
			}
		}
		if a.protocol == "" || a.port < 1 || a.port > 65535 {
			t.Errorf("%q gives %#v", text, a)
		}
		// The host is an argument of ipmitool, and part of a URL.
		if _, err := netip.ParseAddr(a.host); a.host[0] == '-' || strings.ContainsFunc(a.host, unicode.IsSpace) || err != nil && strings.ContainsAny(a.host, `:/\?#@[]%`) {
			t.Errorf("%q gives the host %q", text, a.host)
		}
		if base, err := url.Parse(a.String()); err != nil {
			t.Errorf("%q gives %s: %v", text, a, err)
		} else if system, err := base.Parse(a.system); err != nil || system.Hostname() != a.host {
			t.Errorf("%q would send the login to %v, and not to %s (%v)", text, system, a.host, err)
		}
		again, err := ParseAddress(a.String())
		again.privilege, again.cipherSuite = a.privilege, a.cipherSuite // String leaves the options out
		if err != nil || again != a {
			t.Errorf("%q gives %#v, whose text gives %#v, %v", text, a, again, err)
		}
	})
}
