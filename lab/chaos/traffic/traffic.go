// Package traffic is what operators ask of a fleet, drawn from a seed. It knows
// nothing of the faults or the checks. A new kind of traffic is a row in kinds.
package traffic

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"sync"
	"time"

	infrav1 "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/lab/chaos/fleet"
	"github.com/hostlease/hostlease/lab/chaos/history"
	"github.com/hostlease/hostlease/lab/chaos/settle"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

// request does one thing, and says what. Its choices come from draw, so that
// the state of the fleet does not shift the draws of the requests after it.
type request func(f *fleet.Fleet, draw int) string

var kinds = []struct {
	weight int
	do     request
}{
	{4, scale},
	{9, deleteMachine},
	{6, reuseName},
	{2, cordon},
	{1, clean},
	{3, remediate},
	{1, powerOff},
	{6, tend},
	{1, reach},
}

// Run makes requests about pace apart until ctx ends. It holds apiUp for each.
func Run(ctx context.Context, f *fleet.Fleet, seed uint64, pace time.Duration, apiUp sync.Locker) {
	dice := rand.New(rand.NewPCG(seed, 2))
	var urn []request
	for _, k := range kinds {
		urn = append(urn, slices.Repeat([]request{k.do}, k.weight)...)
	}
	for ctx.Err() == nil {
		do := urn[dice.IntN(len(urn))]
		func() {
			apiUp.Lock()
			defer apiUp.Unlock()
			if did := do(f, dice.Int()); did != "" {
				f.Note(history.Traffic, "", did)
			}
		}()
		select {
		case <-ctx.Done():
		case <-time.After(time.Duration(dice.ExpFloat64() * float64(pace))):
		}
	}
}

func server(f *fleet.Fleet, draw int) *fleet.Server { return f.Servers[draw%len(f.Servers)] }

// scale favours large pools, which replace the Machines that are deleted.
func scale(f *fleet.Fleet, draw int) string {
	t := f.Tenants[draw%len(f.Tenants)]
	sizes, draw := t.Most+1, draw/len(f.Tenants)
	replicas := max(draw%sizes, draw/sizes%sizes)
	t.Pool.Scale(int32(replicas))
	return fmt.Sprint("scale ", t.Pool.Name, " to ", replicas)
}

func deleteMachine(f *fleet.Fleet, draw int) string {
	machines := slices.DeleteFunc(f.Machines(), func(m *lab.Machine) bool { return m.State().Deleting })
	if len(machines) == 0 {
		return ""
	}
	m := machines[draw%len(machines)]
	f.Remove(m)
	return "delete Machine " + m.Name
}

// reuseName creates and deletes Machines under the same few names.
func reuseName(f *fleet.Fleet, draw int) string {
	names := f.MachineNames()
	m := f.Machine(names[draw%len(names)])
	if m.State().Exists {
		f.Remove(m)
		return "delete Machine " + m.Name
	}
	f.Home(m.Name).CreateMachine(m.Name)
	return "create Machine " + m.Name
}

func cordon(f *fleet.Fleet, draw int) string { return hostCommand(f, "cordon", server(f, draw).Name) }

// clean is mostly refused, since most hosts are in use.
func clean(f *fleet.Fleet, draw int) string {
	return hostCommand(f, "clean", server(f, draw).Name, "--wait=0s")
}

func powerOff(f *fleet.Fleet, draw int) string {
	return hostCommand(f, "power", "off", server(f, draw).Name, "--wait=0s")
}

// remediate asks as a health check would, or takes that back.
func remediate(f *fleet.Fleet, draw int) string {
	machines := slices.DeleteFunc(f.Machines(), func(m *lab.Machine) bool { return !m.State().Provisioned })
	if len(machines) == 0 {
		return ""
	}
	m := machines[draw%len(machines)]
	if old := lab.Get[infrav1.HostleaseRemediation](f.Home(m.Name), m.Name); old != nil {
		f.Delete(old)
		return "withdraw the remediation of " + m.Name
	}
	state := m.State()
	f.Note(history.Remediate, state.Host, path.Base(state.ProviderID))
	f.Home(m.Name).Remediate(m, infrav1.HostleaseRemediationSpec{Tries: 1, TimeoutSeconds: 10})
	return "remediate " + m.Name
}

func hostCommand(f *fleet.Fleet, args ...string) string {
	return fmt.Sprint("host ", args, " ended with ", f.CoordinatorCommand(append([]string{"host"}, args...)...).ExitCode)
}

// tend keeps the fleet from running out of hosts.
func tend(f *fleet.Fleet, _ int) string {
	settle.Tend(f)
	return ""
}

func reach(f *fleet.Fleet, draw int) string {
	server(f, draw).Reach(time.Second)
	return ""
}
