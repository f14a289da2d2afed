package imaging

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/lease"
)

func TestAChecksumFileIsReadOnceForABinding(t *testing.T) {
	dir := t.TempDir()
	s, list := Installer{config: &config.Config{StateDir: dir}}, filepath.Join(dir, "SHA256SUMS")
	first, second := "sha256:"+strings.Repeat("1", 64), "sha256:"+strings.Repeat("2", 64)
	write := func(path, text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	want := func(binding lease.BindingID, sum string) {
		t.Helper()
		if src, err := s.imageSource(t.Context(), binding); src.Checksum != sum || (err != nil) != (sum == "") {
			t.Errorf("binding %s: got %+v, %v; want %q", binding, src, err, sum)
		}
	}
	// As the first release stored it.
	write(s.imageFile(), `{"version":1,"image":{"url":"https://i/os","checksum":"`+first+`"}}`)
	want("a", first)

	if err := s.Store(lease.Image{URL: "https://i/os", Checksum: "file://" + list}); err != nil {
		t.Fatal(err)
	}
	write(list, first)
	want("b", first)
	write(list, second)
	want("b", first)
	want("c", second)

	write(s.sumFile(), `{"version":99}`)
	want("c", "")
	err := s.Drop()
	if _, left := os.Stat(s.sumFile()); err != nil || !errors.Is(left, fs.ErrNotExist) {
		t.Errorf("the sum stays: %v", err)
	}
}
