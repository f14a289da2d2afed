package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/hostlease/hostlease/bmc"
)

func mediaCommand(configFile *string) *cobra.Command {
	const login = " --bmc redfish://10.0.0.5 --username admin --password-file pw"
	insert := &cobra.Command{
		Use:   "insert URL",
		Short: "Have a BMC show its server an ISO image",
		Long: `Have a BMC show its server an ISO image, and read that back.

The BMC itself fetches the URL, for as long as the image is inserted. Another
medium is never displaced: eject that first.`,
		Example: "  hostlease-agent media insert http://10.0.0.2/boot.iso --boot" + login,
		Args:    cobra.ExactArgs(1),
	}
	eject := &cobra.Command{Use: "eject", Short: "Empty a BMC's virtual CD drives, and take back the boot from them", Example: "  hostlease-agent media eject" + login, Args: cobra.NoArgs}
	status := &cobra.Command{Use: "status", Short: "Show what a BMC has inserted", Example: "  hostlease-agent media status -o json" + login, Args: cobra.NoArgs}
	cmd := &cobra.Command{
		Use: "media", Short: "Insert and eject a BMC's virtual media", Example: insert.Example, Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return errors.New("name a command: insert, eject or status") },
	}
	cmd.AddCommand(insert, eject, status)
	flags, output := addBMCFlags(cmd, configFile), outputFlag(status)
	boot := insert.Flags().Bool("boot", false, "also boot from it the next time")

	insert.RunE = func(cmd *cobra.Command, args []string) error {
		if err := bmc.CheckImageURL(args[0]); err != nil {
			return err
		}
		return useMedia(cmd, flags, true, func(ctx context.Context, media bmc.VirtualMedia) error {
			return insertMedium(ctx, cmd.OutOrStdout(), media, args[0], *boot)
		})
	}
	eject.RunE = func(cmd *cobra.Command, _ []string) error {
		return useMedia(cmd, flags, true, func(ctx context.Context, media bmc.VirtualMedia) error {
			return ejectMedia(ctx, cmd.OutOrStdout(), media)
		})
	}
	status.RunE = func(cmd *cobra.Command, _ []string) error {
		return useMedia(cmd, flags, false, func(ctx context.Context, media bmc.VirtualMedia) error {
			return showMedia(ctx, cmd.OutOrStdout(), media, *output)
		})
	}
	return cmd
}

func useMedia(cmd *cobra.Command, flags *bmcFlags, changes bool, work func(context.Context, bmc.VirtualMedia) error) error {
	t, err := flags.resolve(cmd)
	if err != nil {
		return err
	}
	return t.use(cmd, changes, func(ctx context.Context, conn bmc.Conn) error {
		media, err := bmc.MediaOf(conn)
		if err != nil {
			return err
		}
		return work(ctx, media)
	})
}

func insertMedium(ctx context.Context, w io.Writer, media bmc.VirtualMedia, image string, boot bool) error {
	_, err := media.Insert(ctx, image)
	explained := []error{bmc.ErrOccupied, bmc.ErrUnsupported, bmc.ErrUnauthorized, bmc.ErrUnreachable}
	switch {
	case slices.ContainsFunc(explained, func(kind error) bool { return errors.Is(err, kind) }):
		return err
	case err != nil:
		return fmt.Errorf("%w; check that the BMC can reach the URL, which should end in .iso and have no query", err)
	case boot:
		if err := media.BootMedium(ctx); err != nil {
			return fmt.Errorf("the image is inserted, but is not set for the next boot: %w", err)
		}
	}
	_, err = fmt.Fprintln(w, "inserted")
	return err
}

func ejectMedia(ctx context.Context, w io.Writer, media bmc.VirtualMedia) error {
	slots, err := media.Slots(ctx)
	for _, s := range slots {
		if s.Inserted {
			err = errors.Join(err, media.Eject(ctx, s))
		}
	}
	if err != nil {
		return err
	}
	if err := bmc.CancelMediumBoot(ctx, media); err != nil {
		return fmt.Errorf("the drives are empty, but the next boot may still be set to them: %w; run the command again", err)
	}
	_, err = fmt.Fprintln(w, "ejected")
	return err
}

type mediaStatus struct {
	Inserted bool       `json:"inserted"`
	Image    string     `json:"image,omitempty"`
	Slots    []bmc.Slot `json:"slots"`
}

func showMedia(ctx context.Context, w io.Writer, media bmc.VirtualMedia, f format) error {
	slots, err := media.Slots(ctx)
	if err != nil {
		return err
	}
	status := mediaStatus{Slots: slots}
	if i := slices.IndexFunc(slots, func(s bmc.Slot) bool { return s.Inserted }); i >= 0 {
		status.Inserted, status.Image = true, slots[i].Image
	}
	return show(w, f, status, func(status mediaStatus) (rows []row) {
		for _, s := range status.Slots {
			if s.Inserted {
				rows = append(rows, row{s.Path, words("inserted", s.Image)})
			} else {
				rows = append(rows, row{s.Path, "empty"})
			}
		}
		return rows
	})
}
