package lease

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// TokenPrefix starts every join token, and is its format's version.
const TokenPrefix = "hl1."

const tokenSecretBytes = 32

var (
	tokenID = regexp.MustCompile(`^[0-9a-f]{10}$`)

	errTokenMistyped = errors.New("the token is mistyped or cut short, since its checksum is wrong; copy it again, whole and alone")
)

// Token lets a server join. Its text is "hl1.ID.BODY.CHECKSUM".
type Token struct {
	// ID is no secret, and is as IsTokenID wants it.
	ID     string
	Secret [tokenSecretBytes]byte
	// Pin is the SHA-256 of the CA's public key.
	Pin  [sha256.Size]byte
	URLs []string
}

// IsTokenID says that text has the form of a Token's ID.
func IsTokenID(text string) bool { return tokenID.MatchString(text) }

// Encode returns one line that needs no quoting in a shell or in YAML.
func (t Token) Encode() string {
	body := slices.Concat(t.Secret[:], t.Pin[:], []byte(strings.Join(t.URLs, " ")))
	return withChecksum(TokenPrefix + t.ID + "." + base64.RawURLEncoding.EncodeToString(body))
}

func withChecksum(text string) string {
	return fmt.Sprintf("%s.%08x", text, crc32.ChecksumIEEE([]byte(text)))
}

// ParseToken skips the spaces, line ends and quotes that pasting adds. No error quotes the text.
func ParseToken(text string) (Token, error) {
	text = strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.White_Space, unicode.Cf, unicode.Quotation_Mark) || r == '`' {
			return -1
		}
		return r
	}, text)
	parts := strings.Split(text, ".")
	switch {
	case text == "":
		return Token{}, errors.New("the token is empty; give the line that 'hostlease-coordinator token create' prints")
	case len(parts) != 4 || withChecksum(strings.Join(parts[:3], ".")) != text:
		if !strings.HasPrefix(text, TokenPrefix) {
			return Token{}, fmt.Errorf("the token is mistyped, or is no join token; give the line that 'hostlease-coordinator token create' prints, which starts with %q", TokenPrefix)
		}
		return Token{}, errTokenMistyped
	case parts[0]+"." != TokenPrefix:
		return Token{}, errors.New("the token is of a later format; install a newer agent")
	}
	t := Token{ID: parts[1]}
	body, err := base64.RawURLEncoding.DecodeString(parts[2])
	body = body[copy(t.Secret[:], body):]
	body = body[copy(t.Pin[:], body):]
	if t.URLs = strings.Fields(string(body)); err != nil || !IsTokenID(t.ID) || CheckGateURLs(t.URLs) != nil {
		return Token{}, errTokenMistyped
	}
	return t, nil
}
