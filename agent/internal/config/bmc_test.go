package config

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

func passwordIn(t *testing.T, file, text string) (string, error) {
	t.Helper()
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := BMC{Address: "bmc.example", PasswordFile: file}.Resolve()
	return c.Password, err
}

func TestPasswordSurvivesAnyEditor(t *testing.T) {
	random, file := rand.New(rand.NewPCG(5, 5)), filepath.Join(t.TempDir(), "password")
	letters := []rune(`aZ9 #"'\$é密` + "\t")
	encodings := []encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	}
	for range 300 {
		password := []string{"x", " x"}[random.IntN(2)]
		for range 1 + random.IntN(20) {
			password += string(letters[random.IntN(len(letters))])
		}
		saved, _ := encodings[random.IntN(4)].NewEncoder().String(password + []string{"", "\n", "\r\n", "\n\n", "\n \t\n"}[random.IntN(5)])
		if got, err := passwordIn(t, file, saved); got != password || err != nil {
			t.Fatalf("%q reads as %q, %v; want %q", saved, got, err, password)
		}
	}
}

// Each would otherwise be sent, and count towards a lock-out.
func TestBadPasswordFiles(t *testing.T) {
	file := filepath.Join(t.TempDir(), "password")
	for text, want := range map[string]string{
		"\r\n":                         "is empty",
		"admin\nhunter2\n":             "several lines",
		strings.Repeat("hunter2", 200): "over 1024 bytes",
		"h\x00u\x00n\x00t\x00":         "UTF-8",
	} {
		_, err := passwordIn(t, file, text)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), file) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.20q: got %v, want an error with the file, %q and no password", text, err, want)
		}
	}
}
