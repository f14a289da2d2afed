package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hostlease/hostlease/bmc"
	"github.com/hostlease/hostlease/lease"
)

func biosCommand(configFile *string) *cobra.Command {
	cmd := &cobra.Command{
		Use: "bios", Short: "Read and stage BIOS settings, over Redfish", Args: cobra.NoArgs,
		Example: `  hostlease-agent bios get
  hostlease-agent bios set ProcVirtualization=Enabled`,
		RunE: func(*cobra.Command, []string) error { return errors.New("name a command: get or set") },
	}
	flags := addBMCFlags(cmd, configFile)
	cmd.AddCommand(biosGetCommand(flags), biosSetCommand(flags))
	return cmd
}

func biosGetCommand(flags *bmcFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get",
		Short: "Show the BIOS settings, and what the next reboot changes",
		Example: `  hostlease-agent bios get
  hostlease-agent bios get --bmc redfish://10.0.0.5 --username admin --password-file pw -o json`,
		Args: cobra.NoArgs,
	}
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return flags.useFirmware(cmd, false, func(ctx context.Context, f bmc.Firmware) error {
			settings, err := f.BIOS(ctx)
			if err != nil {
				return err
			}
			return show(cmd.OutOrStdout(), *output, settings, biosRows)
		})
	}
	return cmd
}

func biosRows(s bmc.BIOSSettings) (rows []row) {
	for _, name := range slices.Sorted(maps.Keys(s.Attributes)) {
		value := biosText(s.Attributes[name])
		if next, pending := s.Pending[name]; pending {
			value += " (pending: " + biosText(next) + ")"
		}
		rows = append(rows, row{lease.Printable(name), value})
	}
	return rows
}

// biosText shows an empty value too.
func biosText(v bmc.Value) string { return lease.Printable(cmp.Or(v.String(), string(v))) }

func biosSetCommand(flags *bmcFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "set KEY=VALUE...",
		Short: "Stage BIOS settings for the next reboot",
		Long: `Stage BIOS settings for the next reboot, and read that back. It reboots nothing.

If a name or a value is refused, none is staged. To take a pending change back,
set the current value.`,
		Example: `  hostlease-agent bios set ProcVirtualization=Enabled AcPwrRcvryUserDelay=180`,
		RunE: func(cmd *cobra.Command, args []string) error {
			wanted, err := parseSettings(args)
			if err != nil {
				return err
			}
			return flags.useFirmware(cmd, true, func(ctx context.Context, f bmc.Firmware) error {
				differences, err := f.StageBIOS(ctx, wanted)
				if err != nil {
					return err
				}
				return show(cmd.OutOrStdout(), textFormat, differences, stagedRows)
			})
		},
	}
}

func stagedRows(differences []bmc.Difference) (rows []row) {
	for _, d := range differences {
		outcome := biosText(d.Wanted) + " after the next reboot"
		if d.Wanted == d.Current {
			outcome = "stays " + biosText(d.Wanted)
		}
		rows = append(rows, row{lease.Printable(d.Name), outcome})
	}
	if len(rows) == 0 {
		return []row{{"Unchanged", "the values already hold"}}
	}
	return rows
}

// parseSettings quotes no value, which may be a password.
func parseSettings(args []string) (map[string]string, error) {
	if len(args) == 0 {
		return nil, errors.New("give at least one KEY=VALUE; 'bios get' lists the names")
	}
	wanted := map[string]string{}
	for i, arg := range args {
		name, value, ok := strings.Cut(arg, "=")
		if !ok || name == "" {
			return nil, fmt.Errorf("argument %d is not KEY=VALUE", i+1)
		}
		if earlier, twice := wanted[name]; twice && earlier != value {
			return nil, fmt.Errorf("%.80q has two values; give one", name)
		}
		wanted[name] = value
	}
	return wanted, nil
}

func (f *bmcFlags) useFirmware(cmd *cobra.Command, changes bool, work func(context.Context, bmc.Firmware) error) error {
	t, err := f.resolve(cmd)
	if err != nil {
		return err
	}
	if !t.config.Address.IsRedfish() { // or the remedy would be to make IPMI work
		return failure{fmt.Errorf("%w, with %s", bmc.ErrNeedsRedfish, t.names.Address)}
	}
	return t.use(cmd, changes, func(ctx context.Context, conn bmc.Conn) error {
		firmware, err := bmc.FirmwareOf(conn)
		if err != nil {
			return err
		}
		return work(ctx, firmware)
	})
}
