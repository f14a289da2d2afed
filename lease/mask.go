package lease

import (
	"regexp"
	"strings"
	"unicode"
)

const masked = "[masked]"

// A failure quotes tailBytes of output, which fit a report and a condition.
// TailContext is how much [Tail] needs to know a secret that begins before them.
const tailBytes, TailContext = 2 << 10, 32 << 10

// KubeadmToken matches kubeadm's bootstrap token.
var KubeadmToken = regexp.MustCompile(`[a-z0-9]{6}\.[a-z0-9]{16}\b`)

// secrets are those that a bootstrap prints. A pattern's group, if it has one, stays.
var secrets = []*regexp.Regexp{
	regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\z)`),
	regexp.MustCompile(`(?m)(?:^[ \t]*[A-Za-z0-9+/=]+\r?\n)+[ \t]*-----END [A-Z ]*PRIVATE KEY-----`),
	KubeadmToken,
	regexp.MustCompile(`(?i:(certificate[- ]?key\W+))[0-9a-f]{64}`), // kubeadm's certificate key
	regexp.MustCompile(`K10[0-9a-f]{64}::\S+`),                      // the full token of k3s and RKE2
	regexp.MustCompile(`hl1\.[\w-]+\.[\w-]{24}[\w.-]*`),             // our own
	regexp.MustCompile(`(?m)((?:TOKEN=|token=|--(?:agent-)?token |^[ \t]*(?:agent-)?token: |"token": ?"|token-secret"?: |key-data"?: )["']?)[^\s"']{6,}`),
	// A released agent cuts its output first, so that may begin in mid-secret.
	regexp.MustCompile(`( ends:\n)(?:[a-z0-9]{0,5}\.?[a-z0-9]{16}\b|[0-9a-f]{16,64}\b(?:::\S+)?|[0-9a-f]*::?(?:server|node):\S+)`),
}

// encoded matches a line of a PEM file or a kubeconfig's key, whatever was cut off around it.
var encoded = regexp.MustCompile(`[A-Za-z0-9+/]{60,}=*`)

// Mask hides join tokens and private keys.
func Mask(text string) string {
	if !mayHoldSecret(text) {
		return text
	}
	for _, secret := range secrets {
		text = secret.ReplaceAllString(text, "${1}"+masked)
	}
	return encoded.ReplaceAllStringFunc(text, func(run string) string {
		if strings.ContainsFunc(run, unicode.IsUpper) && strings.ContainsFunc(run, unicode.IsLower) { // a digest has one case
			return masked
		}
		return run
	})
}

// mayHoldSecret spares most text the patterns: each needs one of these words, or 16 letters and digits in a row.
func mayHoldSecret(text string) bool {
	run := 0
	for _, c := range text {
		if run++; !unicode.IsLetter(c) && !unicode.IsDigit(c) && c != '+' && c != '/' {
			run = 0
		}
		if run == 16 {
			return true
		}
	}
	for _, word := range []string{"-----", "token", "TOKEN", "key-data", "hl1.", " ends:\n"} {
		if strings.Contains(text, word) {
			return true
		}
	}
	return false
}

// Tail returns the end of a program's output, for a failure to quote. It masks before it cuts.
func Tail(output []byte) string {
	text := Mask(strings.Map(func(c rune) rune {
		if !unicode.IsGraphic(c) && c != '\n' && c != '\t' {
			return -1
		}
		return c
	}, strings.ToValidUTF8(string(output), "?")))
	return strings.TrimSpace(strings.ToValidUTF8(text[max(0, len(text)-tailBytes):], ""))
}
