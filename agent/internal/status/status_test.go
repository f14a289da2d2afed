package status

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hostlease/hostlease/lease"
)

func TestProbes(t *testing.T) {
	for _, tc := range []struct {
		path       string
		status     Status
		stallLimit time.Duration
		code       int
		body       string
	}{
		{"/readyz", Status{}, time.Hour, http.StatusOK, "ok"},
		{"/readyz", Status{Problem: "no etcd"}, time.Hour, http.StatusServiceUnavailable, "no etcd"},
		{"/healthz", Status{Problem: "no etcd"}, time.Hour, http.StatusOK, "ok"},
		{"/healthz", Status{}, -1, http.StatusServiceUnavailable, "stuck"},
		{"/metrics", Status{State: lease.InUse}, time.Hour, http.StatusOK, `hostlease_agent_state{state="inUse"} 1`},
		{"/metrics", Status{Timings: []lease.Timing{{Step: "bootstrap", Duration: 1500 * time.Millisecond}}}, time.Hour, http.StatusOK,
			`hostlease_agent_step_duration_seconds{step="bootstrap"} 1.5`},
	} {
		var b Board
		b.Post(tc.status)
		got := httptest.NewRecorder()
		b.probes(tc.stallLimit).ServeHTTP(got, httptest.NewRequest(http.MethodGet, tc.path, nil))
		if got.Code != tc.code || !strings.Contains(got.Body.String(), tc.body) {
			t.Errorf("%+v: got %d %q", tc, got.Code, got.Body)
		}
	}
}

func TestAskWorksInAFolderWithALongPath(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("x", 200))
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	var b Board
	b.Post(Status{Name: "worker-0"})
	stop, err := b.ServeSocket(dir)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := Ask(dir); err != nil || got.Name != "worker-0" {
		t.Errorf("got %+v, %v", got, err)
	}
	stop()
	if _, err := Ask(dir); !errors.Is(err, ErrNotRunning) {
		t.Errorf("once stopped: %v", err)
	}
}
