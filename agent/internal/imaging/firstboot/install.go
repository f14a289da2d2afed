package firstboot

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/durable"
	"github.com/hostlease/hostlease/agent/internal/imaging/netconfig"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/agent/internal/rootfs"
	"github.com/hostlease/hostlease/lease"
)

const (
	// installMarker is there until an install's data is wiped. Unlike a Machine's marker, it says nothing of a tenant.
	installMarker = "install.json"
	emptyIgnition = `{"ignition":{"version":"3.0.0"}}`
	// cloudInitLimit is how long the image's own cloud-config may keep a new host from its first Machine.
	cloudInitLimit = 10 * time.Minute
)

// installCopies are where an install's first boot leaves the host's key. The logs have none of it.
var installCopies = []string{cloudFolder, runFolder, environmentPath}

// Install describes a first system, which has the agent and no Machine's data.
type Install struct {
	Name                 string
	Format               lease.Format
	URLs                 []string
	CA, Certificate, Key []byte
	// Disk is image.disk, and WipeDisks and Erase are clean's.
	Disk      string
	WipeDisks []string
	Erase     config.Erase
	Journal   journal.State
	Network   netconfig.Network
}

// Build reads nothing but this program.
func (i Install) Build() (Data, error) {
	if len(i.Name) > maxHostname {
		return Data{}, fmt.Errorf("the name %s cannot be a hostname; give the Host one of at most %d characters", i.Name, maxHostname)
	}
	text, c, err := config.ForNewSystem(i.Name, config.Etcd{Endpoints: i.URLs, CAFile: "ca.crt", CertFile: "tls.crt", KeyFile: "tls.key"}, i.Disk, i.WipeDisks, i.Erase)
	if err != nil {
		return Data{}, fmt.Errorf("the new system's agent would refuse its config: %w", err)
	}
	state, stateErr := journal.Encode(i.Journal)
	files, programErr := ownFiles(c, state)
	mark, markErr := json.Marshal(marker{Version: markerVersion, Format: i.Format, Journal: i.Journal.ID})
	if err := cmp.Or(stateErr, programErr, markErr); err != nil {
		return Data{}, fmt.Errorf("copy the agent for the new system: %w", err)
	}
	files = append(files,
		installed{c.Etcd.CAFile, 0o644, i.CA}, installed{c.Etcd.CertFile, 0o644, i.Certificate}, installed{c.Etcd.KeyFile, 0o600, i.Key},
		installed{config.DefaultFile, 0o644, text}, installed{filepath.Join(c.StateDir, installMarker), 0o600, mark})
	r := Request{Config: c, Format: i.Format}
	if i.Format == lease.Ignition {
		r.UserData = []byte(emptyIgnition)
	}
	return assemble(r, users{}, files, i.Network)
}

// installFolder is where Build puts the state, not knowing the image's agent.d.
func installFolder(c *config.Config) string { return filepath.Join(c.Root, config.DefaultStateDir()) }

// InstallPending reports whether FinishInstall has yet to succeed on this system.
func InstallPending(c *config.Config) bool {
	_, err := os.Lstat(filepath.Join(installFolder(c), installMarker))
	return err == nil
}

// MoveInstallJournal takes the install's journal to a stateDir that the image's agent.d has set.
func MoveInstallJournal(c *config.Config) error {
	from, to := journal.In(installFolder(c)), journal.In(c.StateDir)
	source, err := os.Stat(string(from))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if there, err := os.Stat(string(to)); err == nil && os.SameFile(source, there) {
		return nil
	}
	state, err := from.Load()
	if err == nil {
		err = to.Save(state)
	}
	if err != nil {
		return err
	}
	return durable.Remove(string(from))
}

// FinishInstall waits for the end of an install's first boot, and removes the copies of
// its data. The marker goes only after wipeDrive, so the next call takes up what failed.
func FinishInstall(ctx context.Context, c *config.Config, wipeDrive func() error) error {
	path := filepath.Join(installFolder(c), installMarker)
	m, err := durable.ReadJSON[marker](path, markerVersion, markerVersion)
	if err != nil {
		return err
	}
	ended, err := m.forget(ctx, c, outlastCloudInit, installCopies)
	if ended {
		err = errors.Join(err, wipeDrive())
	}
	if err != nil {
		return err
	}
	return durable.Remove(path)
}

// outlastCloudInit returns once cloud-init has ended for good.
func outlastCloudInit(ctx context.Context, root rootfs.FS) error {
	overdue := time.After(cloudInitLimit)
	for ticks := time.Tick(lookInterval); !slices.ContainsFunc([]string{resultPath, cloudInitDisabled}, root.Has); {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-overdue:
			slog.Warn("Ending cloud-init, which has not finished", "after", cloudInitLimit, "log", outputLog)
			return endCloudInit(ctx, root)
		case <-ticks:
		}
	}
	return disableCloudInit(root)
}
