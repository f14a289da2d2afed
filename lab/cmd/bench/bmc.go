package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/ipmisim"
	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/redfish"
	"github.com/hostlease/hostlease/lab/internal/tools"
)

const (
	statusRounds = 201
	// idleBMCWindow ends between two of the agent's polls.
	idleBMCWindow = 130 * time.Second
)

// bmcBench measures what 'power status' and an idle agent cost.
type bmcBench struct {
	*lab.Lab
	t lab.T
}

// run returns how long a command took, which must say that the power is on.
func (b bmcBench) run(command []string, password string) time.Duration {
	cmd := exec.CommandContext(b.t.Context(), command[0], command[1:]...)
	cmd.Env = append(os.Environ(), "HOSTLEASE_BMC_PASSWORD="+password, "IPMITOOL_PASSWORD="+password)
	started := time.Now()
	out, err := cmd.CombinedOutput()
	took := time.Since(started)
	if err != nil || !strings.HasSuffix(string(out), "on\n") {
		b.t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return took
}

func (b bmcBench) powerStatus(address, username string) []string {
	agent, err := tools.Agent.Path()
	b.Must(err)
	return []string{agent, "power", "status", "--bmc", address, "--username", username}
}

func (b bmcBench) measureIPMI() {
	dir := filepath.Join(b.Dir, "ipmi_sim")
	b.Must(os.Mkdir(dir, 0o755))
	sim, err := ipmisim.Start(b.t.Context(), dir)
	b.Must(err)
	defer sim.Close()
	relay, err := ipmisim.StartRelay(sim)
	b.Must(err)
	defer relay.Close()

	ipmitool := fmt.Sprintf("ipmitool -I lanplus -C 3 -E -U %s -H %s -p %d chassis power status", ipmisim.Username, sim.Endpoint.Addr(), sim.Endpoint.Port())
	clients := []struct {
		name    string
		command []string
		times   []time.Duration
	}{
		{name: "ipmitool -C 3 chassis power status", command: strings.Fields(ipmitool)},
		{name: "through go-ipmi, no suite named", command: b.powerStatus(sim.Address(), ipmisim.Username)},
		{name: "through go-ipmi, ?ciphersuite=3", command: b.powerStatus(sim.Address()+"?ciphersuite=3", ipmisim.Username)},
		{name: "through bmclib and ipmitool, no suite named", command: b.powerStatus(relay.Address(), ipmisim.Username)},
	}
	for range statusRounds { // in turns, so that other load weighs on all alike
		for i := range clients {
			clients[i].times = append(clients[i].times, b.run(clients[i].command, ipmisim.Password))
		}
	}

	fmt.Printf("\npower status on ipmi_sim, %d rounds\n", statusRounds)
	table := newTable()
	defer table.Flush()
	fmt.Fprintln(table, "CLIENT\tMEDIAN MS\tSLOWEST MS\tTIMES IPMITOOL")
	median := func(times []time.Duration) float64 {
		return slices.Sorted(slices.Values(times))[len(times)/2].Seconds()
	}
	for _, c := range clients {
		fmt.Fprintf(table, "%s\t%.1f\t%.1f\t%.2f\n", c.name, 1000*median(c.times), 1000*slices.Max(c.times).Seconds(), median(c.times)/median(clients[0].times))
	}
}

func (b bmcBench) measureRedfish() {
	b.t.Logf("Watching an idle agent's BMC for %s", idleBMCWindow)
	plain, err := redfish.Start(redfish.Config{})
	b.Must(err)
	defer plain.Close()
	fmt.Println("\nRedfish requests")
	table := newTable()
	defer table.Flush()
	row := func(title string, s *redfish.Server, work func()) {
		before := len(s.Counts().Requests)
		work()
		fmt.Fprintf(table, "%s\t%d\n", title, len(s.Counts().Requests)-before)
	}
	status := func(address string) func() {
		return func() { b.run(b.powerStatus(address, redfish.Username), redfish.Password) }
	}
	row("power status, system named", plain, status(plain.Address()+redfish.SystemPath))
	row("power status, system not named", plain, status(plain.Address()))

	own := b.NewBMC()
	h := b.AddHost("idle", lab.WithBMC(own))
	b.WaitCondition(h, v1alpha1.BMCReady, v1alpha1.ReasonBMCReady)
	row(fmt.Sprint("an idle agent, in ", idleBMCWindow), own, func() { time.Sleep(idleBMCWindow) })
	b.DeleteHost(h) // the fleet counts every namespace's
	b.WaitHostGone(h)
	h.Agent.Stop()
	b.Coordinator.Stop()
}
