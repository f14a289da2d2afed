package redfish

import (
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"slices"
)

// ExpireSessions ends every session.
func (s *Server) ExpireSessions() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.sessions)
}

func (s *Server) admits(username, password string) bool {
	right := username == Username && password == Password
	if !right {
		s.counts.Rejected++
	}
	return right
}

func (s *Server) authorized(r *http.Request) bool {
	if username, password, ok := r.BasicAuth(); ok {
		return s.admits(username, password)
	}
	return slices.Contains(slices.Collect(maps.Values(s.sessions)), r.Header.Get("X-Auth-Token"))
}

func (s *Server) login(body Resource) answer {
	switch {
	case s.quirks[NoSessions]:
		return refuse(http.StatusNotFound, "Base.1.0.ResourceMissingAtURI")
	case !s.admits(at[string](body, "UserName"), at[string](body, "Password")):
		return refuse(http.StatusUnauthorized, "Base.1.0.ResourceAtUriUnauthorized")
	case s.quirks[OneSession] && len(s.sessions) > 0:
		return refuse(http.StatusServiceUnavailable, "IDRAC.2.8.RAC0218")
	}
	s.counts.Logins++
	path := fmt.Sprint(sessionsPath, "/", s.counts.Logins)
	s.sessions[path] = rand.Text()
	header := map[string]string{"Location": path, "X-Auth-Token": s.sessions[path]}
	if s.quirks[NoToken] {
		delete(header, "X-Auth-Token")
	}
	return answer{http.StatusCreated, header, link(path)}
}

func (s *Server) logout(path string) answer {
	if s.sessions[path] == "" {
		return refuse(http.StatusNotFound, "Base.1.0.ResourceMissingAtURI")
	}
	delete(s.sessions, path)
	return answer{status: http.StatusNoContent}
}
