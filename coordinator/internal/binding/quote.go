package binding

import (
	"strings"

	"github.com/hostlease/hostlease/lease"
)

const maxQuoteBytes = 3 << 10

// Quote makes an agent's text fit for a status, which more people can read than
// a Secret. It keeps both ends: the step that failed, and the last of its output.
func Quote(s string) string {
	if len(s) <= maxQuoteBytes && !strings.ContainsFunc(s, func(c rune) bool { return c < ' ' || c > '~' }) {
		return lease.Mask(s)
	}
	return lease.Message(s, maxQuoteBytes)
}
