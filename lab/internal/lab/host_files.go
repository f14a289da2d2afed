package lab

import (
	"crypto/tls"
	"crypto/x509"
	"path/filepath"
	"strings"
)

// WaitLog waits until the agent has logged the text that many times. From then
// on, each write in the host's own folder is an event for Wait.
func (h *Host) WaitLog(text string, times int) {
	h.lab.t.Helper()
	h.lab.Must(h.lab.ledgers.Add(h.dir))
	h.lab.Wait("the agent of "+h.Name+" to log: "+text, func() bool { return strings.Count(h.Agent.Log(), text) >= times })
}

// Certificate reads the host's certificate, which must match its key.
func (h *Host) Certificate() *x509.Certificate {
	h.lab.t.Helper()
	pair, err := tls.LoadX509KeyPair(filepath.Join(h.dir, "tls.crt"), filepath.Join(h.dir, "tls.key"))
	h.lab.Must(err)
	return pair.Leaf
}
