package lease

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// MaxGateURLs bounds the addresses that an agent is told.
const MaxGateURLs = 64

var (
	hostName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-z0-9_][a-z0-9_.-]{0,252}$`) })

	errGateURL = errors.New("it is not of the form https://HOST:PORT")
)

// ParseGateURL returns the one spelling of a gate's address.
func ParseGateURL(text string) (string, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "https" || u.User != nil || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
		return "", errGateURL
	}
	host := strings.ToLower(u.Hostname())
	if ip, err := netip.ParseAddr(host); err == nil && ip.Zone() == "" {
		host = ip.String()
	} else if !IsHostName(host) {
		return "", errGateURL
	}
	port, err := strconv.ParseUint(u.Port(), 10, 16)
	if err != nil || port == 0 {
		return "", errGateURL
	}
	return "https://" + net.JoinHostPort(host, strconv.FormatUint(port, 10)), nil
}

// IsHostName is false for a name that ends in a number, which is a mistyped IP address.
func IsHostName(name string) bool {
	name = strings.ToLower(strings.TrimSuffix(name, "."))
	return hostName().MatchString(name) && strings.Trim(name[strings.LastIndex(name, ".")+1:], "0123456789") != ""
}

// CheckGateURLs returns nil for a list that an agent may be told.
func CheckGateURLs(urls []string) error {
	if len(urls) == 0 || len(urls) > MaxGateURLs {
		return fmt.Errorf("it has %d addresses, and must have 1 to %d", len(urls), MaxGateURLs)
	}
	for i, text := range urls {
		if _, err := ParseGateURL(text); err != nil {
			return fmt.Errorf("address %d: %w", i+1, err)
		}
	}
	return nil
}

// Gates are the addresses at which the gate can be reached, the best first.
type Gates struct {
	URLs []string `json:"urls,omitempty"`
}

func (g Gates) validate() error { return CheckGateURLs(g.URLs) }

// GateURLs returns what a coordinator last said, or nil. Changed fires when that changes.
func (p *Presence) GateURLs() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.gateURLs
}

// TellGates writes the addresses for an agent that can learn them, unless it has them.
func (m *Mirror) TellGates(ctx context.Context, host string, seen Agent, urls []string) error {
	if seen.Report == nil || seen.Report.Gates == nil || len(urls) == 0 || slices.Equal(urls, seen.Report.Gates.URLs) ||
		seen.toldGates != nil && slices.Equal(urls, seen.toldGates.URLs) {
		return nil
	}
	return m.put(ctx, host, seen, gatesSlot, Gates{urls})
}
