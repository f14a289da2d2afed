package firstboot

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/userdata"
	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/rootfs"
	"github.com/hostlease/hostlease/lease"
)

const (
	outputLog    = "/var/log/cloud-init-output.log"
	resultPath   = runFolder + "/result.json"
	lookInterval = 200 * time.Millisecond
	readBytes    = 64 << 10
)

// afterUser finds where cloud-init's own last words begin, which fill a screen.
var afterUser = regexp.MustCompile(`(?m)^.*\[WARNING\]: Failed to run (module|bootcmd)`)

// These are errors in result.json, for a list of commands that ended with another status than 0.
var (
	runcmdFailed  = regexp.MustCompile(`^\('scripts[-_]user', RuntimeError\('Runparts: `)
	bootcmdFailed = regexp.MustCompile(`^\('bootcmd', ProcessExecutionError\(`)
)

type result struct {
	V1 struct {
		Errors []string `json:"errors"`
	} `json:"v1"`
}

// Wait returns once the user's data has run in this boot or an earlier one.
// Ignition has, or the system would not be up.
func Wait(ctx context.Context, c *config.Config, format lease.Format) error {
	if format == lease.Ignition {
		return nil
	}
	root, err := rootfs.Open(c.System())
	if err != nil {
		return err
	}
	defer root.Close()
	for ticks := time.Tick(lookInterval); ; {
		var r result
		data, err := root.Read(resultPath)
		if root.Has(userdata.Sentinel) {
			_ = remove(root, sentinelDue) // it matters only after a reboot
		}
		if err == nil && json.Unmarshal(data, &r) == nil {
			m, _ := readMarker(c) // without it, every error counts
			return r.failure(ctx, root, m)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticks:
		}
	}
}

// failure judges as the agent does in place.
func (r result) failure(ctx context.Context, root rootfs.FS, m marker) error {
	sentinel := m.Success.Await(ctx, root)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	errs := slices.DeleteFunc(r.V1.Errors, func(text string) bool {
		return m.Success.Forgives(sentinel) && (runcmdFailed.MatchString(text) || m.Success.NeedsSentinel && bootcmdFailed.MatchString(text))
	})
	var cause string
	switch skipped := skippedConfig(root, m.Configs); {
	case skipped != "":
		cause = "cloud-init has skipped the cloud-config " + skipped + ", which it could not read"
	case len(errs) > 0:
		cause = "cloud-init failed: " + strings.Join(errs, "; ")
	case root.Has(sentinelDue) && !sentinel:
		// Only the last command of runcmd decides whether cloud-init calls it failed.
		cause = "cloud-init ended, and the data has not written " + userdata.Sentinel
	case root.Has(scriptsDue):
		cause = "cloud-init did not run the data's scripts to their end, as happens when a reboot cuts them short"
	default:
		return nil
	}
	if end := endOfOutput(root); end != "" {
		return fmt.Errorf("%s; %s ends:\n%s", cause, outputLog, end)
	}
	return errors.New(cause + "; see " + outputLog)
}

// skippedConfig goes by the list of parts at the top of cloud-init's merged config.
// It only warns of one whose YAML it cannot read.
func skippedConfig(root rootfs.FS, names []string) string {
	merged, err := root.Read(cloudFolder + "/instance/cloud-config.txt")
	for _, name := range names {
		if err == nil && !bytes.Contains(merged, []byte("\n# "+name+"\n")) {
			return name
		}
	}
	return ""
}

func endOfOutput(root rootfs.FS) string {
	_, text := readOutput(root, readBytes)
	if at := afterUser.FindIndex(text); at != nil {
		text = text[:at[0]]
	}
	return lease.Tail(text)
}

// Output returns the last limit bytes that cloud-init has printed, if any, and how many came before them.
func Output(c *config.Config, limit int64) (offset int64, _ []byte) {
	root, err := rootfs.Open(c.System())
	if err != nil {
		return 0, nil
	}
	defer root.Close()
	return readOutput(root, limit)
}

func readOutput(root rootfs.FS, limit int64) (offset int64, _ []byte) {
	name, err := root.Resolve(outputLog)
	if err != nil {
		return 0, nil
	}
	log, err := root.OpenFile(string(name), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return 0, nil
	}
	defer log.Close()
	size, _ := log.Seek(0, io.SeekEnd) // what is no plain file has none
	offset = max(0, size-limit)
	text, _ := io.ReadAll(io.NewSectionReader(log, offset, size-offset))
	return offset, text
}
