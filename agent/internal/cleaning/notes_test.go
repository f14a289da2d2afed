package cleaning

import (
	"os"
	"strings"
	"testing"
)

func TestNotesOfALaterFormatAreRefused(t *testing.T) {
	n := notesIn(t.TempDir())
	for path, read := range map[string]func() error{
		n.baseline.path: func() error { _, err := n.baseline.read(); return err },
		n.snapshot.path: func() error { _, err := n.snapshot.read(); return err },
		n.history.path:  func() error { _, err := n.history.read(); return err },
		n.node.path:     func() error { _, err := n.node.read(); return err },
	} {
		for text, refused := range map[string]bool{`{"version":1}`: false, `{"version":2}`: true} {
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			if err := read(); (err != nil) != refused || refused && !strings.Contains(err.Error(), "newer agent") {
				t.Errorf("%s with %s: %v", path, text, err)
			}
		}
	}
}

func TestNotesKeepTheirStoredForm(t *testing.T) {
	n := notesIn(t.TempDir())
	for want, units := range map[string][]string{`{"version":1}`: nil, `{"version":1,"units":["a.service"]}`: {"a.service"}} {
		err := n.history.write(storedHistory{Units: units})
		if got, _ := os.ReadFile(n.history.path); err != nil || string(got) != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}
