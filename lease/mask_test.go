package lease

import (
	"strings"
	"testing"
)

var (
	hex64   = strings.Repeat("5e", 32)
	keyLine = strings.Repeat("MIIEowIB", 8)
)

// printedSecrets maps what a program prints to the part of it that must not show.
var printedSecrets = map[string]string{
	"kubeadm join api:6443 --token abcdef.0123456789abcdef \\": "6789abcdef",
	"\x1b[31mabcdef.0123456789abcdef\x1b[0m":                   "6789abcdef",
	"[upload-certs] Using certificate key:\n" + hex64:          "5e5e5e5e",
	"K10" + hex64 + "::server:hunter2":                         "hunter2",
	"+ RKE2_TOKEN=hunter2 sh -":                                "hunter2",
	"+ TOKEN=hunter2":                                          "hunter2",
	"+ join_token='hunter2'":                                   "hunter2",
	`{"server": "a", "token": "hunter2"}`:                      "hunter2",
	"  token-id: abcdef\n  token-secret: 0123456789abcdef":     "6789abcdef",
	"agent-token: \"hunter2\"":                                 "hunter2",
	"hl1.abc123." + strings.Repeat("e-J_x", 20) + ".0a1b2c3d":  "e-J_x",
	"    client-key-data: " + strings.Repeat(keyLine, 40):      "MIIEowIB",
	"-----BEGIN RSA PRIVATE KEY-----\n" + strings.Repeat(keyLine+"\n", 50) + "MIIEowIB==\n-----END RSA PRIVATE KEY-----": "MIIEowIB",
}

func TestNoCutOfATailShowsASecret(t *testing.T) {
	for printed, secret := range printedSecrets {
		for cut := 0; cut < min(len(printed), tailBytes); cut += 1 + len(printed)/40 {
			after := "\n" + strings.Repeat(". ", tailBytes)[:tailBytes-cut-1]
			if got := Tail([]byte("before\n" + printed + after)); strings.Contains(got, secret) || len(got) > tailBytes {
				t.Fatalf("the last %d bytes of %.40q show as %.80q", cut, printed, got)
			}
		}
	}
}

func TestAMessageMasksWhatAReleasedAgentQuotes(t *testing.T) {
	cutByTheAgent := map[string]string{
		"ef.0123456789abcdef":                "6789abcdef",
		hex64[20:]:                           "5e5e5e5e",
		"5e5e::server:hunter2":               "hunter2",
		strings.Repeat(keyLine, 3):           "MIIEowIB",
		"EowIB\n" + keyLine + "\n" + keyLine: "MIIEowIB",
	}
	for _, table := range []map[string]string{printedSecrets, cutByTheAgent} {
		for printed, secret := range table {
			got := Message("it failed; its output ends:\n"+printed+"\nno route to host", MaxMessageBytes)
			if strings.Contains(got, secret) || !strings.HasSuffix(got, "no route to host") || Message(got, MaxMessageBytes) != got {
				t.Errorf("%.60q shows as %q", printed, got)
			}
		}
	}
}

func TestMaskSparesWhatIsNoSecret(t *testing.T) {
	for _, text := range []string{"--discovery-token-ca-cert-hash sha256:" + hex64, "hl1.datacenter.example.com", "check the token: expired", "join --token TOKEN"} {
		if got := Mask(text); got != text {
			t.Errorf("%q shows as %q", text, got)
		}
	}
}
