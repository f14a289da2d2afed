package cli

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestImageWrite(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("image", []byte("new"), 0o600); err != nil {
		t.Fatal(err)
	}
	words := strings.NewReplacer("RIGHT", fmt.Sprintf("SHA256:%X", sha256.Sum256([]byte("new"))), "WRONG", "sha256:"+strings.Repeat("0", 64))
	for args, want := range map[string]struct {
		exit                   int
		stdout, stderr, target string
	}{
		"write image --checksum RIGHT --target t":               {exitDone, "Wrote 3 bytes to t\n", "(100%)", "new"},
		"write image --checksum WRONG --target t":               {exitFailed, "", "wrong checksum", "older"},
		"write absent --checksum RIGHT --target t":              {exitFailed, "", "no such file", "older"},
		"write image --checksum md5:00 --target t":              {exitUsage, "", "sha256:", "older"},
		"write image --target t":                                {exitUsage, "", "--checksum", "older"},
		"write ftp://u:secret@h/ --checksum RIGHT --target t":   {exitUsage, "", "https://", "older"},
		"write a http://u:secret@h --checksum RIGHT --target t": {exitUsage, "", "1 arg", "older"},
		"http://u:secret@h/":                                    {exitUsage, "", "name a command", "older"},
	} {
		if err := os.WriteFile("t", []byte("older"), 0o600); err != nil {
			t.Fatal(err)
		}
		var stdout, stderr strings.Builder
		exit := Main(t.Context(), strings.Fields("image "+words.Replace(args)), &stdout, &stderr)
		target, _ := os.ReadFile("t")
		if exit != want.exit || stdout.String() != want.stdout || string(target) != want.target ||
			!strings.Contains(stderr.String(), want.stderr) || strings.Contains(stderr.String(), "secret") {
			t.Errorf("%s: exit %d, stdout %q, stderr %q, target %q; want %+v", args, exit, &stdout, &stderr, target, want)
		}
	}
}
