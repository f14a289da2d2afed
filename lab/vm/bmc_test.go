//go:build vm

package vm

import (
	"slices"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/ipmisim"
	"github.com/hostlease/hostlease/lab/internal/qemu"
)

func TestPowerCycleInBand(t *testing.T) {
	l, v := start(t, qemu.Plain)
	wantText(t, v.Run("hostlease-agent bmc info"), ipmisim.Serial)
	l.Wait("the Host to show its power", func() bool { return v.Object().Status.Power == v1alpha1.PowerOn })

	if result := l.CoordinatorCommand("host", "power", "cycle", v.Name); result.ExitCode != 0 {
		t.Fatalf("host power cycle: %+v", result)
	}
	// An agent that claims again has settled the order for good.
	l.Wait("the second boot", func() bool { return v.Boots() > 1 && strings.Count(v.Console(), "Connected to etcd") > 1 })
	l.WaitFree(v.Host)
	l.Wait("the request to be done", func() bool { return v.Object().Status.LastRequest.State == v1alpha1.RequestDone })
	commands, err := v.BMC.Commands()
	l.Must(err)
	if want := []string{"power 0", "power 1"}; v.Boots() != 2 || !slices.Equal(commands, want) {
		t.Errorf("got %d boots and the commands %q, want 2 and %q", v.Boots(), commands, want)
	}
}
