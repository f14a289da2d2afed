package image

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// serve answers with each handler in turn, and keeps to the last. Its URL has credentials.
func serve(t *testing.T, handlers ...http.HandlerFunc) string {
	var turn atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handlers[min(int(turn.Add(1)), len(handlers))-1](w, r)
	}))
	t.Cleanup(server.Close)
	return strings.Replace(server.URL, "//", "//me:hunter2@", 1) + "/os?token=hunter2"
}

// part promises all of data, and sends n bytes.
func part(data []byte, n int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(len(data)))
		w.Header().Set("ETag", `"one"`)
		_, _ = w.Write(data[:n])
		w.(http.Flusher).Flush()
	}
}

func answer(code int, location string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", location)
		w.WriteHeader(code)
	}
}

func TestDownloadRecovers(t *testing.T) {
	data := sample(3, 3<<20)
	whole := part(data, len(data))
	ranged := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"one"`)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	}
	var manyCuts []http.HandlerFunc
	for i := range 3 * maxRetries {
		manyCuts = append(manyCuts, part(data, 1000*i))
	}
	for name, handlers := range map[string][]http.HandlerFunc{
		"resumes": {part(data, 5000), func(w http.ResponseWriter, r *http.Request) {
			if _, password, _ := r.BasicAuth(); r.Header.Get("Range") != "bytes=5000-" || r.Header.Get("If-Range") != `"one"` || password != "hunter2" {
				t.Errorf("resumed with %v", r.Header)
			}
			ranged(w, r)
		}},
		"no ranges":              {part(data, 5000), part(data, 100), whole},
		"progress earns retries": append(manyCuts, whole),
		"busy":                   {answer(503, ""), answer(429, ""), part(data, 9), answer(502, ""), ranged},
		"cut after the last byte": {func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write(data)
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}, ranged},
		"redirect": {answer(302, "/next"), func(w http.ResponseWriter, r *http.Request) {
			if r.Referer() != "" {
				t.Errorf("the next server was told %s", r.Referer())
			}
			whole(w, r)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			raw, err := stage(t, Source{serve(t, handlers...), checksum(data)}, Limits{})
			must(t, err)
			wantContent(t, raw.Name(), data)
		})
	}
}

func TestStalledServerIsAskedAgain(t *testing.T) {
	defer func(old time.Duration) { stallTimeout = old }(stallTimeout)
	stallTimeout = 300 * time.Millisecond
	data := dirt(9000)
	silent := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	_, err := stage(t, Source{serve(t, silent, func(w http.ResponseWriter, r *http.Request) {
		part(data, 100)(w, r)
		silent(w, r)
	}, part(data, len(data))), checksum(data)}, Limits{})
	must(t, err)
}

func TestContentEncodingIsNotUndone(t *testing.T) {
	packed := pack(t, dirt(9000), "gzip <in >out")
	_, err := stage(t, Source{serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(packed)
	}), checksum(packed)}, Limits{})
	must(t, err)
}

func TestDownloadFailsByName(t *testing.T) {
	untrusted := httptest.NewTLSServer(nil)
	defer untrusted.Close()
	for want, handler := range map[string]http.HandlerFunc{
		"404 Not Found":            answer(404, ""),
		"503":                      answer(503, ""),
		"cut off after 100 bytes":  part(dirt(9000), 100),
		"redirects without end":    answer(302, "/again?token=hunter2"),
		"failed to parse Location": answer(302, "/%zz?token=hunter2"),
		"trust store":              answer(302, untrusted.URL+"?token=hunter2"),
		"EOF":                      func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		ErrDisk.Error(): func(w http.ResponseWriter, _ *http.Request) {
			for range 1024 {
				if _, err := w.Write(zeros[:]); err != nil {
					return
				}
			}
			t.Error("a stream was read far past the disk's size")
		},
	} {
		_, err := stage(t, Source{serve(t, handler), checksum(nil)}, Limits{Disk: 2 << 20})
		wantError(t, err, want)
	}
}

func TestCancelledDownloadCreatesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		part(dirt(9000), 100)(w, r)
		<-r.Context().Done()
	})
	target := t.TempDir() + "/new"
	if _, err := Write(ctx, Source{address, checksum(nil)}, target, EraseRest, func(int64, int64) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	_, err := OpenTarget(target)
	wantError(t, err, "no such file")
}

func TestRedact(t *testing.T) {
	for address, want := range map[string]string{
		"HTTPS://me:pw@h:1/os?sig=x#y": "https://h:1/os",
		"https://me:12/pw@h/os":        "https://...",
		"https://me:p#w@h/os":          "(an invalid URL)",
		"me:pw@h/os":                   "(an invalid URL)",
		"h/os?sig=x":                   "(an invalid URL)",
		"file:///os?sig=x":             "file:///os",
		"images/os 12:00@a%.raw":       "images/os 12:00@a%.raw",
	} {
		if got := Redact(address); got != want {
			t.Errorf("Redact(%q) = %q, want %q", address, got, want)
		}
	}
}
