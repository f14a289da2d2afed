package power

import (
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/hostlease/hostlease/bmc"
	"github.com/hostlease/hostlease/lease"
)

const serverUUID = "7f3a91c2-5be0-4d16-a8c4-02d95e6b71f3"

// The cases of the rule itself are in package bmc.
func TestCoordinatorAndFencerAgreeOnAServer(t *testing.T) {
	random, seen := rand.New(rand.NewPCG(12, 3)), map[likeness]int{}
	pick := func(values ...string) string { return append(values, "")[random.IntN(len(values)+1)] }
	anyUUID := func() string {
		return pick(serverUUID, "C2913A7F-E05B-164D-A8C4-02D95E6B71F3", "f3716b5e-d902-c4a8-164d-e05bc2913a7f", "f3716b5e-d902-c4a8-4d16-5be07f3a91c2",
			"7f3a91c2-5be0-4d16-a8c4-02d95e6bf371", "")
	}
	anySerial := func() string { return pick("S1", "s1", "S12", "B1", "B2", ".S1.B1.", "/S1/B2/", "", "") }
	for range 20_000 {
		theirs := lease.Server{UUID: anyUUID(), Serial: anySerial(), SKU: anySerial(), BoardSerial: anySerial()}
		ours := lease.Server{UUID: anyUUID(), Serial: anySerial(), BoardSerial: anySerial()}
		err := bmc.Prove(bmc.Info{UUID: theirs.UUID, Serial: theirs.Serial, SKU: theirs.SKU, BoardSerial: theirs.BoardSerial},
			bmc.Identity{UUID: ours.UUID, Serial: ours.Serial, BoardSerial: ours.BoardSerial})
		got := compareServers(theirs, ours)
		if seen[got]++; !errors.Is(err, map[likeness]error{incomparable: bmc.ErrUnproven, otherServer: bmc.ErrForeign}[got]) {
			t.Fatalf("BMC %+v and host %+v: the coordinator says %d, and the fencer %v", theirs, ours, got, err)
		}
	}
	if len(seen) != 3 {
		t.Errorf("the verdicts were only %v", seen)
	}
}
