package jinja

import (
	"regexp"
	"strings"
	"testing"
)

// secret is longer than any name that an error may show.
const secret = "s3cret0123456789abcdef0123456789abcdef0123456789"

// costly is what only Render's process can bound.
var costly = regexp.MustCompile(`\*|range|macro|recursive|self|block|lipsum|\d{4}|\de`)

// In the text, ^ stands for a secret.
func FuzzTemplate(f *testing.F) {
	for text := range likePython {
		f.Add(text + "^")
	}
	f.Add("{{ '^' | nosuch }} {{ ^ }} {% ^ %}")
	f.Add("\n")
	f.Fuzz(func(t *testing.T, text string) {
		if costly.MatchString(text) {
			return
		}
		text = strings.ReplaceAll(text, "^", secret)
		if _, err := render(text, scope); err != nil && (strings.Contains(err.Error(), secret) || len(err.Error()) > 400) {
			t.Errorf("got the error %q, want a short one with no secret", err)
		}
		if plain := strings.ToValidUTF8(text, "?"); !strings.Contains(plain, "endraw") && !strings.Contains(plain, "\r") && !printedError.MatchString(plain) {
			if got, err := render("{% raw %}"+plain+"{% endraw %}", scope); got != plain {
				t.Errorf("as raw text, %q gives %q, %v", plain, got, err)
			}
		}
	})
}
