package cleanup

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/clock"
	"github.com/hostlease/hostlease/agent/internal/system/network"
)

// Baseline is what a host had before a bootstrap ran. Cleaning removes none of
// it. With the zero Baseline nothing is known, so cleaning removes only what
// bears the name of Kubernetes or of a CNI plugin.
type Baseline struct {
	Known      bool         `json:"known"`
	Interfaces []string     `json:"interfaces,omitempty"`
	Addresses  []netip.Addr `json:"addresses,omitempty"`
	Mounts     []string     `json:"mounts,omitempty"`
	Rules      []rule       `json:"rules,omitempty"`
	NFTables   []string     `json:"nftables,omitempty"`
	// CNIFiles has the files of CNI's folders, which other container engines
	// and the operator use too.
	CNIFiles []savedFile `json:"cniFiles,omitempty"`
	// OperatorFiles has the operator's files in the areas, each folder before what is in it.
	OperatorFiles []operatorFile `json:"operatorFiles,omitempty"`
	// Named has the addresses that the bootstrap data spells out.
	Named []netip.Addr `json:"named,omitempty"`

	// A released agent noted none of the following, and nil says so.
	Time   time.Time            `json:"time,omitzero"`
	Links  map[string]link      `json:"links,omitzero"`
	Kernel []string             `json:"kernel,omitzero"`
	Routes []string             `json:"routes,omitzero"`
	Images map[socket][]imageID `json:"images,omitzero"`
	// Active has the distributions' services that ran, as they do once installed.
	Active []string `json:"active,omitempty"`
}

// Survey notes the host as it is before this bootstrap data runs.
func (h Host) Survey(ctx context.Context, bootstrap []byte) (Baseline, error) {
	b := Baseline{Known: true, Time: time.Now(), Named: network.AddressesIn(bootstrap)}
	run := func(surveys ...func(context.Context, *Baseline) error) error {
		for _, survey := range surveys {
			if err := survey(ctx, &b); err != nil {
				return fmt.Errorf("note the host's state for its later cleaning: %w", err)
			}
		}
		return nil
	}
	if err := cmp.Or(run(h.surveyCNIFiles, h.surveyLinks, h.surveyOperatorFiles), h.sys.Do(func() error {
		return run(surveyInterfaces, h.surveyAddresses, surveyMounts, surveyRules, surveyNFTables, h.surveyRoutes, h.surveyKernel, h.surveyImages, h.surveyServices)
	})); err != nil {
		return Baseline{}, err
	}
	// A file's times are by a clock that lags a tick, and the tenant's must all be later.
	return b, clock.Poll(ctx, time.Second, time.Millisecond, func() error {
		var now unix.Timespec
		if unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) == nil && time.Unix(now.Unix()).Sub(b.Time).Abs() < time.Second/2 && !time.Unix(now.Unix()).After(b.Time) {
			return unix.EAGAIN
		}
		return nil
	})
}

// Since returns the host whose cleaning spares what b lists.
func (h Host) Since(b Baseline) Host {
	h.before = b
	return h
}

// Stale returns b as it holds for a later time. It still spares what it lists,
// but what it lacks may be the operator's, and so may edits to its files.
func (b Baseline) Stale() Baseline {
	b.Known, b.Named, b.CNIFiles = false, nil, slices.Clone(b.CNIFiles)
	b.Time, b.Images, b.Routes = time.Time{}, nil, nil
	for i := range b.CNIFiles {
		b.CNIFiles[i].Data = nil
	}
	b.OperatorFiles = slices.Clone(b.OperatorFiles)
	for i := range b.OperatorFiles {
		b.OperatorFiles[i].Restorable = false
	}
	return b
}
