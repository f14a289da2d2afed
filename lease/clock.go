package lease

import (
	"time"

	"google.golang.org/grpc/metadata"
)

// MaxClockSkew is how far a host's clock may be off: a day, and some more.
const MaxClockSkew = 26 * time.Hour

const timeHeader = "hostlease-time"

// GateClock is the clock by which certificates count. Its zero value knows no time.
type GateClock struct {
	said  time.Time
	heard time.Time
}

// TellTime returns the header by which the gate tells its time.
func TellTime() metadata.MD {
	return metadata.Pairs(timeHeader, time.Now().UTC().Format(time.RFC3339Nano))
}

// readGateClock reads the header of an answer that has just come.
func readGateClock(header metadata.MD) GateClock {
	for _, text := range header.Get(timeHeader) {
		if said, err := time.Parse(time.RFC3339Nano, text); err == nil {
			return GateClock{said, time.Now()}
		}
	}
	return GateClock{}
}

// Now returns the gate's time, whatever has been done to this host's wall clock since.
func (c GateClock) Now() (_ time.Time, known bool) {
	return c.said.Add(time.Since(c.heard)), !c.said.IsZero()
}

// GateClock is as of the last attempt to take the lease.
func (p *Presence) GateClock() GateClock {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.gateClock
}

func (p *Presence) setGateClock(c GateClock) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, known := c.Now(); known {
		p.gateClock = c
	}
}
