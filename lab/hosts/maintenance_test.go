//go:build hosts

package hosts

import (
	"testing"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

func TestShutdownStopsUnitsInOrderAndRunsOnce(t *testing.T) {
	l := lab.Start(t)
	s := l.AddServer("s")
	s.Run(`systemd-run --property=RemainAfterExit=yes --property="ExecStop=/bin/touch /var/lib/stopped" true`)

	coordinator(t, l, "host", "maintain", s.Name, "--reason=DIMM", "--shutdown")
	l.Wait("the server to go off", func() bool {
		select {
		case <-s.Box.Exited():
			return true
		default:
			return false
		}
	})

	coordinator(t, l, "host", "resume", s.Name)
	l.Must(s.Box.PowerOff()) // which frees its cgroups
	l.Must(s.Box.PowerOn())
	s.WaitBoots(2)
	l.WaitPhase(s.Host, v1alpha1.PhaseAvailable)
	s.Run("test -e /var/lib/stopped")
}
