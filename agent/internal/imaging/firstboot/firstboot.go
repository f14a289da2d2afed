// Package firstboot makes the data with which a reinstalled host boots: the
// user's, and beside it the agent with its state and the host's network.
// docs/reference/first-boot.md is its manual.
package firstboot

import (
	"fmt"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/imaging/netconfig"
	"github.com/hostlease/hostlease/lease"
)

// Request describes one install.
type Request struct {
	Config                                 *config.Config
	Format                                 lease.Format
	UserData, Journal                      []byte
	Binding                                lease.BindingID
	Machine, ProviderID, KubernetesVersion string
}

// File has a slash path from the root of its file system.
type File struct {
	Path string
	Data []byte
}

// Data holds the host's credentials and the cluster's.
type Data struct {
	// Ignition is the merged config, if the user's data is Ignition's.
	Ignition []byte
	// Drive is the content of a config drive, whose label must be config-2.
	Drive []File
	// Network, if set, gives the rest of Drive, which depends on the image.
	// It fails for an image with which the host would not come back.
	Network func(netconfig.Renderer) ([]File, error)
	// Boot goes on the partition that takes Ignition. It gives CoreOS's
	// initramfs the network over which it fetches the user's config.
	Boot []File
}

const driveFolder = "openstack/latest/"

// Check returns why Build would fail. It needs no journal.
func Check(r Request) error {
	_, err := Build(r)
	return err
}

// Build reads the host, and changes nothing.
func Build(r Request) (Data, error) {
	network, err := readHost(r.Config)
	if err != nil {
		return Data{}, err
	}
	user, err := readUsers(r)
	if err != nil {
		return Data{}, err
	}
	files, err := agentFiles(r, user)
	if err != nil {
		return Data{}, err
	}
	return assemble(r, user, files, network)
}

// assemble needs a marker as the last of files.
func assemble(r Request, user users, files []installed, network netconfig.Network) (Data, error) {
	switch r.Format {
	case lease.Ignition:
		return forIgnition(r, files, network)
	case lease.Script, lease.CloudConfig, lease.CloudInit:
		return forCloudInit(r, user, files, network)
	}
	return Data{}, fmt.Errorf("this agent knows no bootstrap data of format %q; upgrade it", r.Format)
}
