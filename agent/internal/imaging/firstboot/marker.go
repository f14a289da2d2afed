package firstboot

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/userdata"
	"github.com/hostlease/hostlease/agent/internal/config"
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
}

func markerPath(c *config.Config) string { return filepath.Join(c.StateDir, "first-boot.json") }

func readMarker(c *config.Config) (m marker, _ error) {
	data, err := os.ReadFile(markerPath(c))
	if err = cmp.Or(err, json.Unmarshal(data, &m)); err == nil && m.Version != markerVersion {
		err = fmt.Errorf("it has version %d, and this agent reads %d", m.Version, markerVersion)
	}
	return m, err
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
