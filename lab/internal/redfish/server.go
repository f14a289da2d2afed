// Package redfish is a stateful Redfish BMC on loopback. It serves the lab's own
// small tree or a captured one, has a switch per vendor quirk, and counts what
// it is asked. It shares no code with the client that it tests.
package redfish

import (
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// The one account.
const (
	Username = "operator"
	Password = "correct horse battery"
)

// Config says what to serve. Its zero value is a plain BMC whose server is on.
type Config struct {
	// Tree is the folder of a captured tree, in place of the lab's own.
	Tree string
	TLS  bool
	// TLSConfig, if set, replaces the certificate and the ciphers of a server with TLS.
	TLSConfig *tls.Config
	// Listener, if set, replaces the one on loopback.
	Listener net.Listener
	Quirks   []Quirk
	// Changed, if set, is called after each request has been counted and acted on.
	Changed func()
}

// Counts are what a Server has seen.
type Counts struct {
	// Requests are each a method and a path.
	Requests []string
	// Resets are the reset types that were accepted.
	Resets []string
	// Refusals counts the answers that were errors.
	Refusals int
	// Logins counts the sessions that were opened, and Rejected the wrong passwords.
	Logins, Rejected, OpenSessions int
}

// Interceptor sees each request first, and returns true if it has answered.
type Interceptor func(http.ResponseWriter, *http.Request) bool

// Server is a running BMC.
type Server struct {
	http    *httptest.Server
	changed func()
	medium  atomic.Pointer[medium]

	mu        sync.Mutex
	tree      tree
	quirks    map[Quirk]bool
	struck    map[Quirk]int
	counts    Counts
	intercept Interceptor
	onPower   func(on bool)
	onBoot    func(fromMedium bool)
	// importedBoot says that the next boot is from the medium, by Dell's own setting.
	importedBoot bool
	// sessions holds the token of each session's path.
	sessions map[string]string
}

// Start serves until Close.
func Start(c Config) (*Server, error) {
	s := &Server{changed: c.Changed, quirks: map[Quirk]bool{}, struck: map[Quirk]int{}, sessions: map[string]string{}}
	if s.changed == nil {
		s.changed = func() {}
	}
	s.Set(c.Quirks...)
	s.tree = ownTree(s.quirks)
	if s.tree.addMedia(s.quirks); c.Tree != "" {
		var err error
		if s.tree, err = readTree(c.Tree); err != nil {
			return nil, err
		}
	}
	s.http = httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	if c.Listener != nil {
		s.http.Listener.Close()
		s.http.Listener = c.Listener
	}
	s.http.Config.ErrorLog = log.New(io.Discard, "", 0) // tests fail handshakes on purpose
	if c.TLS {
		s.http.TLS = c.TLSConfig
		s.http.StartTLS()
	} else {
		s.http.Start()
	}
	return s, nil
}

// Close stops the server, and ends the requests that hang.
func (s *Server) Close() {
	s.http.CloseClientConnections()
	s.http.Close()
}

// URL is the server's origin.
func (s *Server) URL() string { return s.http.URL }

// Address is the BMC's address, with no system named.
func (s *Server) Address() string { return "redfish+" + s.http.URL }

// Certificate is the PEM certificate of a server with TLS.
func (s *Server) Certificate() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.http.Certificate().Raw})
}

// Counts returns what has been seen so far.
func (s *Server) Counts() Counts {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.counts
	c.Requests, c.Resets, c.OpenSessions = slices.Clone(c.Requests), slices.Clone(c.Resets), len(s.sessions)
	return c
}

// Edit changes the resource at path.
func (s *Server) Edit(path string, change func(Resource)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(s.tree.get(path))
}

// Text returns a string of the resource at path, such as its PowerState.
func (s *Server) Text(path string, keys ...string) (text string) {
	s.Edit(path, func(r Resource) { text = at[string](r, keys...) })
	return text
}

// Intercept replaces the Interceptor. nil is none.
func (s *Server) Intercept(i Interceptor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = i
}

// OnPower has f called as a reset takes effect, before anyone can read the new state.
func (s *Server) OnPower(f func(on bool)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onPower = f
}

// answer is a reply. body is encoded while the state is locked.
type answer struct {
	status int
	header map[string]string
	body   Resource
}

func refuse(status int, messageID string) answer {
	return answer{status: status, body: Resource{"error": Resource{
		"code": "Base.1.0.GeneralError", "message": "See ExtendedInfo.",
		"@Message.ExtendedInfo": []any{Resource{"MessageId": messageID, "Message": http.StatusText(status)}},
	}}}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.counts.Requests = append(s.counts.Requests, r.Method+" "+r.URL.Path)
	intercept := s.intercept
	s.mu.Unlock()
	if intercept != nil && intercept(w, r) {
		s.changed()
		return
	}
	s.Obey(w, r)
}

// Obey serves a request as if there were no Interceptor, so that one can spoil
// the answer, or have the BMC act late.
func (s *Server) Obey(w http.ResponseWriter, r *http.Request) {
	sent, _ := io.ReadAll(r.Body) // a body that is cut short is no valid JSON
	s.mu.Lock()
	if s.quirks[Hangs] {
		s.mu.Unlock()
		s.changed()
		<-r.Context().Done()
		return
	}
	a := s.route(r, sent)
	if a.status >= http.StatusBadRequest {
		s.counts.Refusals++
	}
	body, _ := json.Marshal(a.body) // it holds only what JSON can
	s.mu.Unlock()
	s.changed()

	w.Header().Set("Content-Type", "application/json")
	for name, value := range a.header {
		w.Header().Set(name, value)
	}
	if w.WriteHeader(a.status); a.body != nil {
		_, _ = w.Write(body) // the client may have gone
	}
}

func (s *Server) route(r *http.Request, sent []byte) answer {
	var body Resource
	path := strings.TrimRight(r.URL.Path, "/")
	switch {
	case s.strikes(Starting):
		a := refuse(http.StatusServiceUnavailable, "IDRAC.2.8.SYS518")
		a.header = map[string]string{"Retry-After": "1"}
		return a
	case len(sent) > 0 && json.Unmarshal(sent, &body) != nil:
		return refuse(http.StatusBadRequest, "Base.1.0.MalformedJSON")
	case r.Method == http.MethodGet && path == rootPath:
		return s.read(path)
	case r.Method == http.MethodPost && path == sessionsPath:
		return s.login(body)
	case !s.authorized(r):
		return refuse(http.StatusUnauthorized, "Base.1.0.NoValidSession")
	}
	if a, handled := s.routeMedia(r, path, body); handled {
		return a
	}
	switch {
	case r.Method == http.MethodDelete:
		return s.logout(path)
	case r.Method == http.MethodPost:
		return s.resetAndBoot(path, r.Header, at[string](body, "ResetType"))
	case s.tree[path] == nil:
		return refuse(http.StatusNotFound, "Base.1.0.ResourceMissingAtURI")
	case r.Method == http.MethodPatch && body[attributes] != nil:
		return s.stageBIOS(path, r.Header, body)
	case r.Method == http.MethodPatch:
		return s.patch(path, r.Header, at[Resource](body, "Boot"))
	}
	return s.read(path)
}

// read shows a copy of a resource, with what the quirks hide taken out.
func (s *Server) read(path string) answer {
	s.settle(s.tree[path])
	var shown Resource
	text, _ := json.Marshal(s.tree[path]) // it holds only what JSON can
	_ = json.Unmarshal(text, &shown)
	if s.quirks[NoPowerState] {
		delete(shown, "PowerState")
	}
	if s.quirks[TypesNowhere] {
		delete(at[Resource](shown, "Actions", resetAction), resetTypes)
	}
	given, _ := s.etags(path)
	if s.quirks[ETagOnlyInBody] {
		shown["@odata.etag"] = given
		return answer{status: http.StatusOK, body: shown}
	}
	return answer{http.StatusOK, map[string]string{"ETag": given}, shown}
}
