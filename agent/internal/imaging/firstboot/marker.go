package firstboot

import (
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/userdata"
	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/durable"
	"github.com/hostlease/hostlease/lease"
)

const markerVersion = 1

// marker says that this system was installed by an agent.
type marker struct {
	Version int             `json:"version"`
	Binding lease.BindingID `json:"binding"`
	Format  lease.Format    `json:"format"`
	// Units are the services that Ignition data adds and enables.
	Units []string `json:"units,omitempty"`
	// Addresses are those that the data spells out, which may be virtual IPs.
	Addresses []netip.Addr `json:"addresses,omitempty"`
	// Success is how cloud-init's work is judged, and Configs names the parts that it has to merge.
	Success userdata.Success `json:"success,omitzero"`
	Configs []string         `json:"configs,omitempty"`
	// Journal tells one install's marker from another's.
	Journal lease.JournalID `json:"journal,omitempty"`
}

func markerPath(c *config.Config) string { return filepath.Join(c.StateDir, "first-boot.json") }

func readMarker(c *config.Config) (marker, error) {
	return durable.ReadJSON[marker](markerPath(c), markerVersion, markerVersion)
}

// Installed reports whether an agent installed this system.
func Installed(c *config.Config) bool {
	_, err := os.Lstat(markerPath(c))
	return err == nil
}

// Addresses returns those that the first boot's data spelled out.
func Addresses(c *config.Config) []netip.Addr {
	m, _ := readMarker(c) // Forget reports one that is damaged
	return m.Addresses
}

// imagedMark is an empty file. Unlike the first boot's marker, it outlasts the loss of stateDir.
const imagedMark = "/etc/hostlease-imaged"

// Imaged reports whether the system came from a Machine's image. In doubt it did.
// No cleaning takes that Machine's users, keys and secrets off such a system, so
// only another image may follow. The marks go with the system, and nothing else removes them.
func Imaged(c *config.Config) bool { return Installed(c) || hasMark(c) }

func hasMark(c *config.Config) bool {
	_, err := os.Lstat(filepath.Join(c.Root, imagedMark))
	return !errors.Is(err, fs.ErrNotExist)
}

// MarkImaged notes outside stateDir that the system came from an image.
func MarkImaged(c *config.Config) error {
	if hasMark(c) {
		return nil
	}
	path := filepath.Join(c.Root, imagedMark)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return durable.WriteFile(path, nil, 0o644)
}
