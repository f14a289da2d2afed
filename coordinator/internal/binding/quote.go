package binding

import (
	"regexp"
	"strings"

	"github.com/hostlease/hostlease/lease"
)

const maxQuoteBytes = 3 << 10

// secrets are those that a bootstrap prints: kubeadm's tokens and certificate key,
// k3s's and RKE2's tokens, and private keys, of which the output may have only a part.
var secrets = regexp.MustCompile(`\b[a-z0-9]{6}\.[a-z0-9]{16}\b` +
	`|(?i:certificate[- ]?key)\W+[0-9a-f]{64}` +
	`|K10[0-9a-f]{64}::\S+` +
	`|(?s:-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\z))` +
	`|(?m:(?:^[A-Za-z0-9+/=]+\r?\n)+)-----END [A-Z ]*PRIVATE KEY-----`)

// Quote makes an agent's text fit for a status, which more people can read than
// a Secret. It keeps both ends: the step that failed, and the last of its output.
func Quote(s string) string {
	if len(s) <= maxQuoteBytes && plain(s) {
		return s
	}
	return lease.Message(secrets.ReplaceAllLiteralString(s, "[masked]"), maxQuoteBytes)
}

// plain spares most text the patterns. It is one line of printable ASCII, and has
// neither the dashes nor the 16 digits or small letters in a row that each secret has.
func plain(s string) bool {
	run := 0
	for _, c := range []byte(s) {
		if run++; (c < 'a' || c > 'z') && (c < '0' || c > '9') {
			run = 0
		}
		if c < ' ' || c > '~' || run == 16 {
			return false
		}
	}
	return !strings.Contains(s, "-----")
}
