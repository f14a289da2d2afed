package decide

import (
	"math"
	"testing"
	"time"

	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

func TestASlowEraseIsAllowedFor(t *testing.T) {
	for name, tc := range map[string]struct {
		image    *binding.Image
		estimate int64
		want     time.Duration
	}{
		"a spinning disk": {&binding.Image{}, 7200, 4 * time.Hour},
		"in place":        {nil, 7200, 0},
		"for ever":        {&binding.Image{}, math.MaxInt64, 6 * 24 * time.Hour},
		"less than none":  {&binding.Image{}, -7200, 0},
	} {
		m := waitingFor("m", 0)
		m.Image = tc.image
		wins, _ := matchAnew([]*binding.Machine{m}, []Facts{claiming("h", 1, func(f *Facts) {
			f.Agent.Claim.Room = lease.Room{DiskBytes: 1, MemoryBytes: 1, EraseSeconds: tc.estimate}
		})})
		if len(wins) != 1 {
			t.Fatalf("%s: got %v", name, wins)
		}
		f := given(func(f *Facts) { f.Binding().EraseSeconds = wins[0].EraseSeconds })
		if got := f.EraseAllowance(); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestARestoredBindingAllowsForAnErase(t *testing.T) {
	for name, tc := range map[string]struct {
		image *binding.Image
		state lease.State
		want  time.Duration
	}{
		"in a reinstall": {&binding.Image{}, lease.Provisioning, 16 * time.Hour},
		"after it":       {&binding.Image{}, lease.Provisioned, 0},
		"in place":       {nil, lease.Provisioning, 0},
	} {
		f := given(func(f *Facts) {
			f.Machine.Image, f.Agent.Report.State = tc.image, tc.state
			f.OtherMachines, f.Host.Spec.Binding = []*binding.Machine{f.Machine}, nil
		})
		f.Host.Spec.Binding = next(f).Binding
		if got := f.EraseAllowance(); f.Binding() == nil || got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}
