package lease

import (
	"crypto/tls"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func TestRefusedHostBacksOff(t *testing.T) {
	var handshakes atomic.Int32
	refusing := func() *httptest.Server {
		s := httptest.NewUnstartedServer(grpc.NewServer(grpc.UnknownServiceHandler(func(any, grpc.ServerStream) error {
			return status.Error(codes.PermissionDenied, "pending")
		})))
		s.EnableHTTP2, s.TLS = true, &tls.Config{VerifyConnection: func(tls.ConnectionState) error { handshakes.Add(1); return nil }}
		s.StartTLS()
		t.Cleanup(s.Close)
		return s
	}
	first, second := refusing(), refusing()
	config := &tls.Config{RootCAs: first.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
	route, err := NewRoute([]string{first.URL, second.URL}, func() (*tls.Config, error) { return config, nil })
	if err != nil {
		t.Fatal(err)
	}
	defer route.Client().Close()
	if err := Check(t.Context(), route.Client(), "h"); !isRefusal(err) {
		t.Fatal(err)
	}
	now := time.Now()
	during := func(d time.Duration) int32 {
		handshakes.Store(0)
		for end := now.Add(d); now.Before(end); now = now.Add(lastSearchPause) {
			route.search(t.Context(), "h", now)
		}
		return handshakes.Load()
	}
	if n := during(3 * lastSearchPause); n != 3 {
		t.Errorf("the first 3 searches made %d handshakes", n)
	}
	now = now.Add(time.Hour)
	if n := during(3 * time.Minute); n < 2 || n > 6 {
		t.Errorf("an hour later, 3 minutes of searches made %d handshakes, want about 3", n)
	}
	route.SetURLs([]string{second.URL, first.URL})
	if n := during(3 * lastSearchPause); n != 3 {
		t.Errorf("3 searches in a new list made %d handshakes", n)
	}
}

func TestThrottleRetriesWhatMayYetAdmit(t *testing.T) {
	const refused = Refusal("pending")
	urls, start := []string{"a"}, time.Now()
	later := start.Add(time.Hour)
	for fault, longest := range map[error]time.Duration{errors.New("dead"): 0, foreignGate("h"): 2 * foreignDelay, foreignHost("h"): 2 * foreignDelay} {
		var p throttle
		p.due(urls, refused, start)
		p.postpone(Answer{URL: "a", Err: fault}, later)
		if len(p.due(urls, refused, later.Add(longest))) == 0 {
			t.Errorf("after %q, an address is postponed for more than %s", fault, longest)
		}
	}
}
