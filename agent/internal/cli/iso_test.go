package cli

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/hostlease/hostlease/agent/mediumtest"
	"github.com/hostlease/hostlease/lease"
)

func TestISO(t *testing.T) {
	t.Chdir(t.TempDir())
	good := lease.Ticket{
		Version: lease.TicketVersion, Host: "metal-1", Installation: "first", Serial: "S1", Expires: time.Now().Add(time.Hour),
		URLs: []string{"https://gate.invalid:9443"}, Pin: [32]byte{1}, Secret: []byte("secret"),
	}
	expired := good
	expired.Expires = time.Unix(1, 0)
	files := mediumtest.Files{"good": string(good.Encode()), "expired": string(expired.Encode()), "short": string(good.Encode()[:40]), "bare/old": "old"}
	if err := errors.Join(files.Write("."), mediumtest.WriteTree("host"), os.Symlink("absent", "link")); err != nil {
		t.Fatal(err)
	}
	for args, want := range map[string]struct {
		exit int
		text string
	}{
		"--ticket-file good --out new.iso":             {exitDone, "installs Host metal-1"},
		"--ticket-file good":                           {exitUsage, "give both"},
		"--ticket-file good --out bare/old":            {exitUsage, "bare/old exists"},
		"--ticket-file good --out link":                {exitUsage, "link exists"},
		"--ticket-file absent --out absent":            {exitUsage, "no such file"},
		"--ticket-file short --out absent":             {exitUsage, "cut short"},
		"--ticket-file expired --out absent":           {exitUsage, "expired at"},
		"--ticket-file good --out absent --root bare":  {exitFailed, "install shim-signed"},
		"--ticket-file good --out absent/in/no/folder": {exitFailed, "no such file"},
	} {
		var said strings.Builder
		if exit := Main(t.Context(), strings.Fields("iso --root host "+args), &said, &said); exit != want.exit || !strings.Contains(said.String(), want.text) {
			t.Errorf("%s: exit %d, %q; want %+v", args, exit, &said, want)
		}
	}
	if info, err := os.Stat("new.iso"); err != nil || info.Mode() != 0o600 || info.Size() == 0 {
		t.Errorf("the medium is %v, %v", info, err)
	}
	if old, _ := os.ReadFile("bare/old"); string(old) != "old" {
		t.Error("a file was replaced")
	}
	if _, err := os.Lstat("absent"); err == nil {
		t.Error("a failure left a file")
	}
}
