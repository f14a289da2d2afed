package controller

import (
	"sync"

	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// listening dates OpenShift's remediation annotation, which has no time and which
// no health check takes back. It holds each host's Machine from when this process
// saw it with none, for as long as it could act on one at once.
type listening struct {
	mu sync.Mutex
	to map[string]string
}

// observe says that an annotation on the Host's Machine is news.
func (l *listening) observe(f binding.Facts) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	m := f.Tenant()
	if m == nil || binding.Deaf(f) {
		delete(l.to, f.HostName)
		return false
	}
	if !m.Unhealthy {
		l.to[f.HostName] = m.Ref.ID
	}
	return l.to[f.HostName] == m.Ref.ID
}
