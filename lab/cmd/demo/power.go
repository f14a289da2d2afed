package main

import (
	"fmt"
	"strings"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

func (d *demo) cyclePower() {
	step("Adding a host with a BMC, which the lab's Redfish server plays")
	bmc := d.NewBMC()
	h := d.AddHost("server-bmc", lab.WithBMC(bmc))
	d.WaitCondition(h, v1alpha1.BMCReady, v1alpha1.ReasonBMCReady)
	d.showCommand("hostlease-agent", h.Command, "bmc", "info")

	step("Ordering a power cycle through the Host; the agent journals it, and then sends one command")
	d.showCommand("hostlease-coordinator", d.CoordinatorCommand, "host", "power", "cycle", h.Name, "--wait=1m")
	h.PowerOff()
	h.Agent.Start()
	d.WaitFree(h)
	resets := bmc.Counts().Resets
	fmt.Printf("\nThe host is back. Its BMC got: %s\n", strings.Join(resets, ", "))
	if len(resets) != 1 {
		d.t.Fatalf("the BMC should have got one reset")
	}
	d.showCommand("hostlease-agent", h.Command, "power", "status")
	d.show("hosts")
}

func (d *demo) showCommand(program string, run func(...string) lab.Result, args ...string) {
	fmt.Printf("\n$ %s %s\n", program, strings.Join(args, " "))
	result := run(args...)
	if fmt.Print(result.Stdout, result.Stderr); result.ExitCode != 0 {
		d.t.Fatalf("%s failed", program)
	}
}
