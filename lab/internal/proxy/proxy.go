// Package proxy stands between one coordinator and the real API server and
// etcd. It records the calls and disturbs their timing, but never makes up an
// answer.
package proxy

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/rest"
)

// Proxy serves both Kubernetes and etcd clients at one loopback URL.
type Proxy struct {
	server       *httptest.Server
	apiServer    *url.URL
	toKubernetes http.RoundTripper
	toEtcd       *http.Transport
	changed      func()
	watches      watchValve

	mu     sync.Mutex
	calls  []Call
	faults []*fault
}

// Start proxies to the API server, with config's credentials, and to the etcd
// at etcdAddress. It calls changed whenever there is something new to see.
func Start(config *rest.Config, etcdAddress string, changed func()) (*Proxy, error) {
	apiServer, err := url.Parse(config.Host)
	if err != nil {
		return nil, err
	}
	toKubernetes, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	var grpc, both http.Protocols
	grpc.SetUnencryptedHTTP2(true)
	both.SetUnencryptedHTTP2(true)
	both.SetHTTP1(true)

	p := &Proxy{apiServer: apiServer, toKubernetes: toKubernetes, toEtcd: &http.Transport{Protocols: &grpc}, changed: changed}
	p.server = httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			if strings.HasPrefix(r.In.URL.Path, etcdServices) {
				r.SetURL(&url.URL{Scheme: "http", Host: etcdAddress})
			} else {
				r.SetURL(apiServer)
			}
		},
		Transport:     p,
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0), // killed clients are routine here
	})
	p.server.Config.Protocols = &both
	p.server.Start()
	return p, nil
}

// URL is where clients connect, without credentials.
func (p *Proxy) URL() string { return p.server.URL }

// Close drops all connections.
func (p *Proxy) Close() {
	p.server.Config.Close()
	p.toEtcd.CloseIdleConnections()
}

// Calls returns the answered calls, oldest first.
func (p *Proxy) Calls() []Call {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.calls)
}

// RoundTrip sends a request through the faults, and on to its server.
func (p *Proxy) RoundTrip(r *http.Request) (*http.Response, error) {
	call, err := describe(r)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	faults := slices.Clone(p.faults)
	p.mu.Unlock()

	send := func() (*http.Response, error) { return p.forward(r, call) }
	for _, f := range faults {
		if inner := send; f.match(call) {
			send = func() (*http.Response, error) { return f.apply(r.Context(), call, inner) }
		}
	}
	defer p.changed()
	return send()
}

func (p *Proxy) forward(r *http.Request, call Call) (*http.Response, error) {
	transport := p.toKubernetes
	if call.Resource == Etcd {
		transport = p.toEtcd
	}
	response, err := transport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	if call.Verb == Watch {
		response.Body = p.watches.wrap(r.Context(), call.Resource, response.Body)
	}
	call.Status = response.StatusCode
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls = append(p.calls, call)
	return response, nil
}
