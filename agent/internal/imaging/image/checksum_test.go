package image

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func TestChecksumFile(t *testing.T) {
	want := checksum(nil)
	list := []byte(strings.Repeat("0", 64) + "  other\n" + strings.TrimPrefix(want, "sha256:") + "  my os.raw\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(list)
	must(t, err)
	for name, address := range map[string]string{
		"retried": serve(t, answer(503, ""), part(list, 70), part(list, len(list))),
		"UTF-16":  "file://" + fileWith(t, wide),
	} {
		if sum, err := (Source{"https://images.example/my%20os.raw?token=x", address}).Sum(t.Context()); err != nil || string(sum) != want {
			t.Errorf("%s: got %q, %v", name, sum, err)
		}
	}
}

func TestChecksumFileFailsByName(t *testing.T) {
	other := []byte(strings.Repeat("0", 64) + "  hunter2\n")
	for want, handler := range map[string]http.HandlerFunc{
		"404 Not Found":       answer(404, ""),
		"no entry":            part(other, len(other)),
		"larger than 4.0 MiB": part(dirt(2*maxChecksumFile), maxChecksumFile+1),
	} {
		_, err := stage(t, Source{serve(t, answer(500, "")), serve(t, handler)}, Limits{})
		wantError(t, err, want)
	}

	defer func(old time.Duration) { checksumTimeout = old }(checksumTimeout)
	checksumTimeout = 50 * time.Millisecond
	_, err := Source{"os", serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })}.Sum(t.Context())
	wantError(t, err, "did not arrive within")
}
