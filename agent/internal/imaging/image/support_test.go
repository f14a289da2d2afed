package image

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hostlease/hostlease/agent/internal/testneed"
)

func TestMain(m *testing.M) {
	firstPause = time.Millisecond
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v, want an error with %q and no password", err, text)
	}
}

// sample has runs of data and of zeros, of any length and alignment.
func sample(seed byte, size int) []byte {
	source := rand.NewChaCha8([32]byte{seed})
	random, data := rand.New(source), make([]byte, size)
	for at := 0; at < size; at += random.IntN(1 << random.IntN(22)) {
		n, _ := source.Read(data[at:min(size, at+1+random.IntN(1<<random.IntN(19)))])
		at += n
	}
	return data
}

func dirt(size int) []byte { return bytes.Repeat([]byte{0xa5}, size) }

func checksum(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

func fileWith(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, data, 0o600))
	return path
}

func local(t *testing.T, data []byte) Source { return Source{fileWith(t, data), checksum(data)} }

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func wantContent(t *testing.T, path string, want []byte) {
	t.Helper()
	if got := read(t, path); !bytes.Equal(got, want) {
		t.Errorf("the %d bytes of %s are not the %d wanted", len(got), path, len(want))
	}
}

// pack runs a script that turns the file "in" into the file "out".
func pack(t *testing.T, data []byte, script string) []byte {
	t.Helper()
	for _, tool := range []string{"qemu-img", "zstd", "xz", "bzip2"} {
		if _, err := exec.LookPath(tool); strings.Contains(script, tool) {
			testneed.Met(t, tool, err)
		}
	}
	cmd := exec.Command("sh", "-ec", "mv file in; "+script)
	cmd.Dir = filepath.Dir(fileWith(t, data))
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return read(t, filepath.Join(cmd.Dir, "out"))
}

// stage also checks that no scratch file stays.
func stage(t *testing.T, src Source, limits Limits) (*os.File, error) {
	raw, err := os.OpenFile(fileWith(t, nil), os.O_RDWR, 0)
	must(t, err)
	t.Cleanup(func() { raw.Close() })
	err = Stage(t.Context(), src, raw, limits, nil)
	if files, _ := os.ReadDir(filepath.Dir(raw.Name())); len(files) != 1 {
		t.Errorf("staging left %v", files)
	}
	return raw, err
}
