package lease

import (
	"context"
	"errors"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// MaxTargets bounds a fencer's list, which has to fit into its report.
const MaxTargets = 64

// Server tells one server from another. A maker's placeholder is left out.
type Server struct {
	UUID   string `json:"uuid,omitempty"`
	Serial string `json:"serial,omitempty"`
	// SKU is where Dell's BMCs keep what DMI calls the serial number.
	SKU         string `json:"sku,omitempty"`
	BoardSerial string `json:"boardSerial,omitempty"`
}

// Fencer is what an agent says of the other hosts that it can power.
type Fencer struct {
	// Instance is new in each process, since what it has answered lives in memory.
	Instance string   `json:"instance"`
	Targets  []Target `json:"targets"`
	// Nonce is that of the fencer's own inbox, and is set by the Presence. An
	// older agent has none, and shares its host's inbox.
	Nonce Nonce `json:"nonce,omitempty"`
	// EntryKey is what the next [EntryChange] is sealed to, and is set by the Presence.
	EntryKey Nonce `json:"entryKey,omitempty"`
}

// Target is what a fencer last heard from another host's BMC.
type Target struct {
	Host string `json:"host"`
	// Revision is that of the coordinator's [Entry], and empty for an entry of the config.
	Revision string `json:"revision,omitempty"`
	// State is empty until the BMC has been tried. BMCReady says only that it answers.
	State   BMCState `json:"state,omitempty"`
	Problem string   `json:"problem,omitempty" lease:"message"`
	// Server is the BMC's own word. Nobody tells a fencer what to expect here.
	Server Server `json:"server,omitzero"`
	Power  Power  `json:"power,omitempty"`
	// NoMedia says that the entry's protocol has no virtual media, so the fencer can neither install nor eject.
	NoMedia bool `json:"noMedia,omitempty"`
	// Attempt answers the latest order for this host.
	Attempt RequestResult `json:"attempt,omitzero"`
	// Step is how far a running InstallOrder has come.
	Step InstallStep `json:"step,omitempty"`
}

func (f *Fencer) validate() error {
	switch {
	case f == nil:
	case len(f.Targets) > MaxTargets:
		return fmt.Errorf("it fences over %d hosts", MaxTargets)
	case f.Instance == "" || len(f.Instance) > 64:
		return errors.New("its fencer has no valid instance")
	}
	return nil
}

// Tenure returns a check that the lease has been held from now on with no break.
// It asks etcd, because a process that was paused does not know yet.
func (p *Presence) Tenure() func(context.Context) error {
	ended := func() int {
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.sessionsEnded
	}
	before := ended()
	return func(ctx context.Context) error {
		asked := time.Now()
		if _, err := p.asOwner(clientv3.WithRequireLeader(ctx)); err != nil {
			return err
		}
		// An answer outlasts a pause in the socket, and may be read before its timeout fires.
		if time.Since(asked) >= p.ttl {
			return errors.New("etcd's answer is older than leaseTTL")
		}
		if ended() != before {
			return errLeaseLost
		}
		return nil
	}
}
