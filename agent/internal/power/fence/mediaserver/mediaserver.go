// Package mediaserver serves boot media over HTTP, each to one BMC, and notes what was read.
//
// It listens only while a medium is on offer, and only on the address that routes to its BMC.
package mediaserver

import (
	"context"
	"crypto/subtle"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"sync"
	"time"
)

// Server has its port shared by all offers. Its zero value picks a free one.
type Server struct {
	Port uint16

	mu    sync.Mutex
	sites map[netip.Addr]*site
}

// site is a listener on one local address.
type site struct {
	http     *http.Server
	listener net.Listener
	at       netip.AddrPort
	offers   []*Offer
}

// Offer is one medium for one BMC.
type Offer struct {
	server  *Server
	local   netip.Addr
	readers []netip.Addr
	file    *tracked

	// These are guarded by the server's mutex.
	path  string
	reads Reads
}

// Reads is what became of an Offer.
type Reads struct {
	// At is where it is served.
	At netip.AddrPort
	// Last is the time of the BMC's latest request, and zero before the first.
	Last time.Time
	// Share is how much of the medium's data was read, from 0 to 1.
	Share float64
	// Stranger is the last other address that knew the URL.
	Stranger netip.Addr
}

// Offer listens for the BMC with that name or address. The Offer then owns the file.
func (s *Server) Offer(ctx context.Context, file *os.File, bmc string) (*Offer, error) {
	o := &Offer{server: s}
	var err error
	if o.local, o.readers, err = route(ctx, bmc); err != nil {
		return nil, fmt.Errorf("find the fencer's address towards the BMC: %w", err)
	}
	if o.file, err = track(file); err != nil {
		return nil, fmt.Errorf("read the medium: %w", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	site, err := s.siteAt(o.local)
	if err != nil {
		return nil, fmt.Errorf("the fencer cannot serve the medium: %w; set its mediaPort to a free port", err)
	}
	site.offers, o.reads.At = append(site.offers, o), site.at
	return o, nil
}

// route returns the BMC's addresses, and ours towards the first that has a route.
func route(ctx context.Context, bmc string) (local netip.Addr, remote []netip.Addr, err error) {
	found, err := net.DefaultResolver.LookupIPAddr(ctx, bmc)
	for _, ip := range found {
		address, _ := netip.AddrFromSlice(ip.IP)
		if remote = append(remote, address.Unmap()); local.IsValid() {
			continue
		}
		var socket *net.UDPConn // it sends nothing
		if socket, err = net.DialUDP("udp", nil, &net.UDPAddr{IP: ip.IP, Zone: ip.Zone, Port: 1}); err == nil {
			local = socket.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap()
			socket.Close()
		}
	}
	return local, remote, err
}

func (s *Server) siteAt(local netip.Addr) (*site, error) {
	if existing := s.sites[local]; existing != nil {
		return existing, nil
	}
	listener, err := net.Listen("tcp", netip.AddrPortFrom(local, s.Port).String())
	if err != nil {
		return nil, err
	}
	// A zone means nothing to the BMC.
	opened := &site{listener: listener, at: netip.AddrPortFrom(local.WithZone(""), listener.Addr().(*net.TCPAddr).AddrPort().Port())}
	opened.http = &http.Server{
		ReadHeaderTimeout: 30 * time.Second, MaxHeaderBytes: 16 << 10, ErrorLog: log.New(io.Discard, "", 0),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.serve(opened, w, r) }),
	}
	go opened.http.Serve(listener) //nolint:errcheck // it ends with Close
	if s.sites == nil {
		s.sites = map[netip.Addr]*site{}
	}
	s.sites[local] = opened
	return opened, nil
}

func (s *Server) serve(site *site, w http.ResponseWriter, r *http.Request) {
	o := s.admit(site, r)
	if o == nil {
		w.Header().Set("Connection", "close")
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, "", time.Time{}, io.NewSectionReader(o.file, 0, o.file.size))
}

func (s *Server) admit(site *site, r *http.Request) *Offer {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(site.offers, func(o *Offer) bool {
		return o.path != "" && subtle.ConstantTimeCompare([]byte(o.path), []byte(r.URL.Path)) == 1
	})
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	if i < 0 || err != nil || r.Method != http.MethodGet && r.Method != http.MethodHead {
		return nil
	}
	o, from := site.offers[i], peer.Addr().Unmap().WithZone("")
	if !slices.Contains(o.readers, from) {
		o.reads.Stranger = from
		return nil
	}
	o.reads.Last = time.Now()
	return o
}

// Publish serves the medium under a name that nobody can guess, and returns its URL.
func (o *Offer) Publish(name string) string {
	o.server.mu.Lock()
	defer o.server.mu.Unlock()
	o.path = "/" + name
	return (&url.URL{Scheme: "http", Host: o.reads.At.String(), Path: o.path}).String()
}

// Reads says what has been read so far.
func (o *Offer) Reads() Reads {
	o.server.mu.Lock()
	defer o.server.mu.Unlock()
	reads := o.reads
	reads.Share = o.file.share()
	return reads
}

// Close also breaks off the reads in progress.
func (o *Offer) Close() {
	o.server.mu.Lock()
	defer o.server.mu.Unlock()
	o.file.file.Close()
	site := o.server.sites[o.local]
	if site.offers = slices.DeleteFunc(site.offers, func(other *Offer) bool { return other == o }); len(site.offers) == 0 {
		site.http.Close()
		site.listener.Close() // Serve may not have begun
		delete(o.server.sites, o.local)
	}
}
