package status

import (
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// ServeProbes serves /healthz, /readyz and /metrics until stop is called. The
// agent is unhealthy if it posts nothing for stallLimit.
func (b *Board) ServeProbes(address string, stallLimit time.Duration) (stop func(), err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf(`%w; set listenAddress to a free address, or to "" to turn it off`, err)
	}
	return serve(listener, b.probes(stallLimit)), nil
}

func (b *Board) probes(stallLimit time.Duration) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(b.registry(), promhttp.HandlerOpts{}))
	mux.Handle("GET /readyz", probe(func() string { return b.latest.Load().Problem }))
	mux.Handle("GET /healthz", probe(func() string {
		if idle := time.Since(b.latest.Load().at); idle > stallLimit {
			return fmt.Sprintf("the agent has been stuck for %s; check the disk under stateDir", idle.Round(time.Second))
		}
		return ""
	}))
	return mux
}

// probe answers "ok" unless there is a problem.
type probe func() (problem string)

func (p probe) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	if problem := p(); problem != "" {
		http.Error(w, problem, http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

func serve(listener net.Listener, handler http.Handler) (stop func()) {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: answerLimit, IdleTimeout: time.Minute}
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = server.Serve(listener) // ends when it is closed
	}()
	return func() { server.Close(); <-done }
}
