package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hostlease/hostlease/bmc"
)

func bootCommand(configFile *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "boot disk|pxe|cdrom|bios",
		Short: "Choose what a server boots from next",
		Long: `Choose what a server boots from next, and read that back.

Restart it with 'power cycle' or 'power reset' soon after: over IPMI, a restart
from the operating system can drop the choice.`,
		Example: `  hostlease-agent boot pxe --bmc redfish://10.0.0.5 --username admin --password-file pw
  hostlease-agent boot disk --persistent`,
		ValidArgs: []string{string(bmc.Disk), string(bmc.PXE), string(bmc.CDROM), string(bmc.BIOS)},
		Args:      oneOf,
	}
	var boot bmc.Boot
	flags := addBMCFlags(cmd, configFile)
	cmd.Flags().BoolVar(&boot.Persistent, "persistent", false, "keep the choice for every boot")
	cmd.Flags().BoolVar(&boot.Legacy, "legacy", false, "over IPMI, boot through the BIOS and not UEFI")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		t, err := flags.resolve(cmd)
		if err != nil {
			return err
		}
		boot.Device = bmc.BootDevice(args[0])
		if err := t.use(cmd, true, func(ctx context.Context, conn bmc.Conn) error { return conn.SetBoot(ctx, boot) }); err != nil {
			return err
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), boot.Device, map[bool]string{false: "at the next boot", true: "at every boot"}[boot.Persistent])
		return err
	}
	return cmd
}

func bmcCommand(configFile *string) *cobra.Command {
	info := &cobra.Command{
		Use:   "info",
		Short: "Show what a BMC knows of its server",
		Example: `  hostlease-agent bmc info
  hostlease-agent bmc info --bmc ipmi://10.0.0.6 --username admin --password-file pw -o json`,
		Args: cobra.NoArgs,
	}
	cmd := &cobra.Command{
		Use: "bmc", Short: "Ask a BMC", Example: info.Example, Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return errors.New("name a command: info") },
	}
	cmd.AddCommand(info)
	flags, output := addBMCFlags(cmd, configFile), outputFlag(info)
	info.RunE = func(cmd *cobra.Command, _ []string) error {
		t, err := flags.resolve(cmd)
		if err != nil {
			return err
		}
		return t.use(cmd, false, func(ctx context.Context, conn bmc.Conn) error {
			info, err := conn.Info(ctx)
			if err != nil {
				return err
			}
			return show(cmd.OutOrStdout(), *output, info, func(i bmc.Info) []row {
				return []row{
					{"Manufacturer", i.Manufacturer}, {"Model", i.Model}, {"Serial", i.Serial}, {"SKU", i.SKU},
					{"Board serial", i.BoardSerial}, {"UUID", i.UUID}, {"Power", string(i.Power)}, {"Health", string(i.Health)},
				}
			})
		})
	}
	return cmd
}
