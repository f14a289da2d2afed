package mediaserver

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// offer has two blocks of data, and then padding.
func offer(t *testing.T, s *Server) (*Offer, error) {
	name := filepath.Join(t.TempDir(), "iso")
	must(t, os.WriteFile(name, append(bytes.Repeat([]byte{1}, 2*blockBytes), make([]byte, 5*blockBytes)...), 0o600))
	file, err := os.Open(name)
	must(t, err)
	return s.Offer(t.Context(), file, "127.0.0.1")
}

func wantStatus(t *testing.T, from, url string, want int) {
	t.Helper()
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}
	request, err := http.NewRequest(http.MethodGet, url, nil)
	must(t, err)
	request.Header.Set("Range", "bytes=0-2047")
	response, err := (&http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}).RoundTrip(request)
	must(t, err)
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode != want {
		t.Errorf("%s from %s: got %s, %v; want %d", url, from, response.Status, err, want)
	}
}

func TestOnlyTheBMCReadsAndOnlyDuringTheOffer(t *testing.T) {
	var s Server
	first, err := offer(t, &s)
	must(t, err)
	second, err := offer(t, &s)
	must(t, err)
	defer second.Close()
	url, other, at := first.Publish("a.iso"), second.Publish("b.iso"), first.Reads().At

	wantStatus(t, "127.0.0.1", "http://"+at.String()+"/", http.StatusNotFound)
	wantStatus(t, "127.0.0.2", url, http.StatusNotFound)
	if got := first.Reads(); !got.Last.IsZero() || got.Stranger.String() != "127.0.0.2" {
		t.Errorf("got %+v", got)
	}
	wantStatus(t, "127.0.0.1", url, http.StatusPartialContent)
	if got := first.Reads(); got.Last.IsZero() || got.Share != 0.5 || second.Reads().Share != 0 || second.Reads().At != at {
		t.Errorf("got %+v and %+v", got, second.Reads())
	}
	first.Close()
	wantStatus(t, "127.0.0.1", url, http.StatusNotFound)
	wantStatus(t, "127.0.0.1", other, http.StatusPartialContent)

	if _, err := offer(t, &Server{Port: at.Port()}); err == nil {
		t.Error("a port that is taken gave no error")
	}
}
