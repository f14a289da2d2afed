package cli

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/hostlease/hostlease/agent/internal/imaging/image"
	"github.com/hostlease/hostlease/lease"
)

const progressInterval = 2 * time.Second

func imageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "image",
		Short: "Write a disk image",
		// cobra's own check would quote a URL, with its credentials.
		Args: cobra.ArbitraryArgs,
		RunE: func(*cobra.Command, []string) error { return errors.New("name a command: write") },
	}
	cmd.AddCommand(imageWriteCommand())
	return cmd
}

func imageWriteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "write URL --checksum SUM --target PATH",
		Short: "Write an image to a disk or a file",
		Long: `Write an image to a block device or a regular file, over all that it holds.

The image is raw, qcow2 or a fixed VHD, alone or as the one disk in a tar, plain or
compressed with zstd, gzip, xz or bzip2. URL is http(s)://, file:/// or a path.

SUM is the SHA-256 or SHA-512 of the file as served: its digits, sha256:HEX, a line
that sha256sum prints, or the URL or path of a checksum file.

The image is unpacked in $TMPDIR and its checksum verified before the target
changes. A target that is mounted or in use is refused.
The rest of a block device is zeroed, which takes hours on a spinning disk.`,
		Example: `  hostlease-agent image write https://images.example/os.raw.zst --checksum sha256:9f86... --target /dev/disk/by-id/wwn-0x5000c500
  hostlease-agent image write os.qcow2 --checksum SHA256SUMS --target os.raw`,
		Args: cobra.ExactArgs(1),
	}
	checksum := cmd.Flags().String("checksum", "", "the `SUM` of the file as served, or the URL or path of a checksum file")
	target := cmd.Flags().String("target", "", "the `path` of the block device or file to overwrite")
	keep := cmd.Flags().Bool("keep-rest", false, "leave what a block device holds beyond the image's end")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *checksum == "" || *target == "" {
			return errors.New("give both --checksum and --target")
		}
		src := image.Source{URL: args[0], Checksum: pathAsURL(*checksum)}
		if err := src.Check(); err != nil {
			return err
		}
		rest := image.EraseRest
		if *keep {
			rest = image.KeepRest
		}
		size, err := image.Write(cmd.Context(), src, *target, rest, progressLines(cmd.ErrOrStderr()))
		if err == nil {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s to %s\n", size, *target)
		}
		if err != nil {
			return failure{err}
		}
		return nil
	}
	return cmd
}

// pathAsURL turns the path of a checksum file into its URL. A sum stays a sum, even if a file has that name.
func pathAsURL(checksum string) string {
	if _, err := lease.ParseSum(checksum, ""); err == nil {
		return checksum
	}
	path, err := filepath.Abs(checksum)
	if _, absent := os.Stat(checksum); err != nil || absent != nil {
		return checksum
	}
	return (&url.URL{Scheme: "file", Path: path}).String()
}

// progressLines prints whole lines, which suit a log as well as a terminal.
func progressLines(w io.Writer) image.Progress {
	var last time.Time
	return func(done, total int64) {
		if done != total && time.Since(last) < progressInterval {
			return
		}
		if last = time.Now(); total > 0 {
			fmt.Fprintf(w, "Fetched %s of %s (%d%%)\n", image.Size(done), image.Size(total), 100*done/total)
		} else {
			fmt.Fprintf(w, "Fetched %s\n", image.Size(done))
		}
	}
}
