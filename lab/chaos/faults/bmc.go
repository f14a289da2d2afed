package faults

import (
	"math/rand/v2"
	"time"

	"github.com/hostlease/hostlease/lab/chaos/fleet"
	"github.com/hostlease/hostlease/lab/internal/redfish"
)

const bmc part = "BMC"

var bmcFaults = []kind{
	{name: "slow BMC", part: bmc, weight: 2, longest: tooLong, onServer: slowBMC},
	{name: "hang BMC", part: bmc, weight: 1, longest: tooLong, onServer: withQuirk(redfish.Hangs)},
	{name: "have BMC ignore power commands", part: bmc, weight: 2, longest: tooLong, onServer: withQuirk(redfish.IgnoresPower)},
	{name: "pause fencers in mid-order", part: "fencers", weight: 4, longest: 2 * tooLong, onFleet: pauseFencers},
}

func slowBMC(_ *fleet.Fleet, s *fleet.Server, dice *rand.Rand) func() {
	s.BMCDelay.Store(int64(pick(dice, 200*time.Millisecond, time.Second)))
	return func() { s.BMCDelay.Store(0) }
}

func withQuirk(q redfish.Quirk) func(*fleet.Fleet, *fleet.Server, *rand.Rand) func() {
	return func(_ *fleet.Fleet, s *fleet.Server, _ *rand.Rand) func() {
		s.Chassis.Redfish.Set(q)
		return func() { s.Chassis.Redfish.Clear(q) }
	}
}

func pauseFencers(f *fleet.Fleet, _ *rand.Rand) func() { return f.PauseFencersInMidOrder() }
