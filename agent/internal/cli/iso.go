package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/hostlease/hostlease/agent/internal/medium"
	"github.com/hostlease/hostlease/lease"
)

func isoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "iso --out FILE --ticket-file FILE",
		Short: "Build the boot medium that installs one server",
		Long: `Build a UEFI boot medium from this host's kernel, drivers and signed boot loader.
Insert it through the server's BMC, or copy it to a USB stick.

The ticket comes from 'hostlease-coordinator host install --ticket-out'. The medium
holds it in the clear, so only its owner may read the new file. No config is needed.`,
		Example: "  hostlease-agent iso --out metal-1.iso --ticket-file metal-1.ticket",
		Args:    cobra.NoArgs,
	}
	out := cmd.Flags().String("out", "", "the `file` to create, which must not exist")
	ticketFile := cmd.Flags().String("ticket-file", "", "the `file` with the installation's ticket")
	root := cmd.Flags().String("root", "/", "the `folder` of the system to take the kernel, drivers and boot loader from")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *out == "" || *ticketFile == "" {
			return errors.New("give both --out and --ticket-file")
		}
		ticket, err := readTicket(*ticketFile)
		if err != nil {
			return fmt.Errorf("read the ticket in %s: %w", *ticketFile, err)
		}
		if err := reserve(*out); err != nil {
			return err
		}
		if err := medium.BuildManual(cmd.Context(), filepath.Clean(*root), ticket, *out); err != nil {
			return failure{errors.Join(err, os.Remove(*out))}
		}
		fmt.Fprintln(cmd.OutOrStdout(), lease.PrintableLines(fmt.Sprintf("Wrote %s, which installs Host %s once, until %s", *out, ticket.Host, ticket.Expires.Format(time.RFC3339))))
		return nil
	}
	return cmd
}

func readTicket(name string) (lease.Ticket, error) {
	file, err := os.Open(name)
	if err != nil {
		return lease.Ticket{}, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, lease.MaxTicketBytes+1))
	if err != nil {
		return lease.Ticket{}, err
	}
	ticket, err := lease.ParseTicket(text)
	if err == nil && time.Now().After(ticket.Expires) {
		err = fmt.Errorf("it expired at %s; order the installation anew", ticket.Expires.Format(time.RFC3339))
	}
	return ticket, err
}

// reserve creates out, so that the medium replaces nothing else.
func reserve(out string) error {
	const remedy = "name a new file with --out, and copy that to a stick yourself"
	if folder, _ := filepath.Abs(filepath.Dir(out)); folder == "/dev" {
		return fmt.Errorf("%s is the name of a device; %s", out, remedy)
	}
	file, err := os.OpenFile(out, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists; %s", out, remedy)
	}
	if err != nil {
		return failure{err}
	}
	return file.Close()
}
