package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/inventory"
	"github.com/hostlease/hostlease/lease"
)

func inventoryCommand(configFile *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inventory",
		Short: "Show the hardware that the agent reports",
		Long:  "Show the hardware that the agent reports. It needs no config and no running agent.\nOnly root can read the serial number and the UUID.",
		Example: `  hostlease-agent inventory
  hostlease-agent inventory -o json | jq .disks`,
		Args: cobra.NoArgs,
	}
	output := outputFlag(cmd)
	cmd.RunE = action(func(cmd *cobra.Command) error {
		root := "/"
		if c, err := config.Load(*configFile); err == nil {
			root = c.Root
		}
		return show(cmd.OutOrStdout(), *output, inventory.Gather(root), inventoryRows)
	})
	return cmd
}

func inventoryRows(inv lease.Inventory) []row {
	rows := []row{
		{"Server", words(inv.Manufacturer, inv.Model)},
		{"Serial", inv.Serial},
		{"UUID", inv.UUID},
		{"CPUs", words(fmt.Sprintf("%d ×", inv.CPUs), inv.CPUModel, "("+inv.Architecture+")")},
		{"Memory", gibibytes(inv.MemoryBytes)},
		{"Ephemeral", gibibytes(inv.EphemeralBytes)},
		{"OS", inv.OS},
		{"Kernel", inv.Kernel},
		{"Secure Boot", inv.SecureBoot},
	}
	for _, f := range inv.Firmware {
		rows = append(rows, row{"Firmware", words(f.Name, f.Version)})
	}
	kind := map[bool]string{true: "HDD", false: "SSD"}
	for _, d := range inv.Disks {
		rows = append(rows, row{"Disk", words(d.Name, gibibytes(d.SizeBytes), kind[d.Rotational], d.Model, d.Serial)})
	}
	for _, n := range inv.NICs {
		var speed string
		if n.SpeedMbps > 0 {
			speed = fmt.Sprintf("%g Gbit/s", float64(n.SpeedMbps)/1000)
		}
		rows = append(rows, row{"NIC", words(n.Name, n.MAC, speed)})
	}
	for _, a := range inv.Accelerators {
		rows = append(rows, row{"Accelerator", words(a.Address, a.Model)})
	}
	return rows
}

func gibibytes(bytes int64) string { return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30)) }
