package lease

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

func randomToken(seed byte) Token {
	source := rand.NewChaCha8([32]byte{seed})
	token := Token{ID: fmt.Sprintf("%010x", source.Uint64()>>24), URLs: []string{"https://leases.example:2379", "https://[2001:db8::1]:32379"}[:1+seed%2]}
	_, _ = source.Read(token.Secret[:])
	_, _ = source.Read(token.Pin[:])
	return token
}

func TestATokenReadsTheSameHoweverItWasPasted(t *testing.T) {
	for seed := range byte(20) {
		want := randomToken(seed)
		text, cut := want.Encode(), 1+6*int(seed)
		for _, pasted := range []string{
			text, text + "\r\n", "\ufeff" + text, "  \t" + text + " \n\n", `"` + text + `"`, "'" + text + "'", "“" + text + "”", "`" + text + "`",
			text[:cut] + "\r\n  " + text[cut:], text[:cut] + "\u200b" + text[cut:] + "\u00a0",
		} {
			if got, err := ParseToken(pasted); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%q: got %+v, %v", pasted, got, err)
			}
		}
	}
}

func TestEverySlipInATokenIsFoundAndNotQuoted(t *testing.T) {
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."
	random := rand.New(rand.NewPCG(1, 2))
	for seed := range byte(10) {
		text := randomToken(seed).Encode()
		for i := 1; i < len(text); i++ {
			typo := string(alphabet[random.IntN(len(alphabet))])
			for _, slip := range []string{text[:i], text[i:], text[:i] + text[i+1:], text[:i] + typo + text[i:], text[:i] + typo + text[i+1:], text + "\n" + text} {
				if _, err := ParseToken(slip); slip != text && (err == nil || !strings.Contains(err.Error(), "mistyped") || strings.Contains(err.Error(), text[15:25])) {
					t.Fatalf("%q: got %v", slip, err)
				}
			}
		}
	}
}

func TestATokenThatIsWholeButUnfitSaysWhy(t *testing.T) {
	for text, want := range map[string]string{
		"\t \r\n":                           "empty",
		"abcdef.0123456789abcdef":           "no join token",
		withChecksum("hl2.0123456789.AAAA"): "newer agent",
		withChecksum("hl1.0123456789.AAAA"): "mistyped",
		Token{ID: "0123456789", URLs: []string{"http://a:1"}}.Encode(): "mistyped",
	} {
		if _, err := ParseToken(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
