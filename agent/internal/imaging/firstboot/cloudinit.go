package firstboot

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/runner"
	"github.com/hostlease/hostlease/agent/internal/bootstrap/userdata"
	"github.com/hostlease/hostlease/agent/internal/imaging/netconfig"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/lease"
)

const (
	cloudFolder = "/var/lib/cloud"
	runFolder   = "/run/cloud-init"
	// cloud-init copies our files from the drive to here, with no say over their mode.
	stagingFolder = cloudFolder + "/hostlease"
	// sentinelDue outlasts a reboot, which may have cut kubeadm short. It goes once the sentinel is seen.
	sentinelDue = cloudFolder + "/hostlease-sentinel-due"
	// scriptsDue goes when the user's scripts have ended. After a reboot cloud-init skips them, and reports no error.
	scriptsDue      = cloudFolder + "/hostlease-scripts-due"
	environmentPath = "/etc/systemd/system/cloud-final.service.d/hostlease.conf"
	networkScript   = "network"
	// cloud-init reads its settings again between copying the drive's files and setting up the network.
	networkSettingsPath = "/etc/cloud/cloud.cfg.d/99-hostlease-network.cfg"
)

func stagingPath(i int) string { return fmt.Sprintf("%s/%d", stagingFolder, i) }

// metaData is OpenStack's, with the variables that a template has in place.
type metaData struct {
	UUID           string     `json:"uuid"`
	Name           string     `json:"name"`
	Hostname       string     `json:"hostname"`
	PublicHostname string     `json:"public_hostname"`
	ProviderID     string     `json:"provider_id"`
	ProviderIDWord string     `json:"providerid"`
	IPv4           string     `json:"local_ipv4,omitempty"`
	IPv6           string     `json:"local_ipv6,omitempty"`
	Files          []injected `json:"files,omitempty"`
}

type injected struct {
	Path    string `json:"path"`
	Content string `json:"content_path"`
}

func metaDataOf(r Request) metaData {
	name, known := r.Config.Name, runner.Variables(r.Config, r.ProviderID).BuiltIn()
	return metaData{
		UUID: name, Name: name, Hostname: name, PublicHostname: name, ProviderID: r.ProviderID, ProviderIDWord: r.ProviderID,
		IPv4: known["local_ipv4"], IPv6: known["local_ipv6"],
	}
}

// users is the user's data for cloud-init. It is zero for Ignition.
type users struct {
	userdata.Document
	success userdata.Success
}

func readUsers(r Request) (users, error) {
	if r.Format == lease.Ignition {
		return users{}, nil
	}
	d, err := userdata.Read(context.Background(), r.UserData, runner.Variables(r.Config, r.ProviderID))
	if err != nil {
		return users{}, fmt.Errorf("the bootstrap data was refused: %w", err)
	}
	plan, err := d.ForImage()
	return users{d, plan.Success}, err
}

func forCloudInit(r Request, user users, files []installed, network netconfig.Network) (data Data, _ error) {
	meta := metaDataOf(r)
	dropIn, handler := environment(r)
	files = append([]installed{
		{environmentPath, 0o644, dropIn},
		// cloud-init would cut the name at its first dot.
		{"/etc/cloud/cloud.cfg.d/99-hostlease.cfg", 0o644, []byte("preserve_hostname: true\n")},
	}, files...)
	for i, f := range files {
		content := fmt.Sprintf("/content/%04d", i)
		meta.Files = append(meta.Files, injected{stagingPath(i), content})
		data.Drive = append(data.Drive, File{"openstack" + content, f.data})
	}
	if !network.Empty() {
		const settings, script = "/content/settings", "/content/script"
		meta.Files = append(meta.Files, injected{networkSettingsPath, settings}, injected{stagingFolder + "/" + networkScript, script})
		data.Network = func(renderer netconfig.Renderer) ([]File, error) {
			form, err := network.ForCloudInit(renderer)
			return []File{
				{driveFolder + "network_data.json", form.NetworkData},
				{"openstack" + settings, form.Settings},
				{"openstack" + script, append([]byte("#!/bin/sh\n"), form.Script...)},
			}, err
		}
	}
	metaJSON, err := json.Marshal(meta)
	// Ours are no cloud-config and no vendor data, so no key of the user's can undo them.
	message := lockableMultipart([]userdata.Part{
		{Kind: userdata.Boothook, Name: "hostlease-install", Data: boothook(r, user.success, files, "")},
		{Kind: userdata.PartHandler, Name: "hostlease-environment", Data: handler},
	}, append(slices.Clone(user.Parts), userdata.Part{Kind: userdata.Script, Name: user.LastName(), Data: lastScript("")}))
	data.Drive = append(data.Drive, File{driveFolder + "meta_data.json", metaJSON}, File{driveFolder + "user_data", message})
	return data, err
}

// environment sets the variables twice: in the process that reads the data and
// runs bootcmd, and for the service that runs scripts and runcmd where that is another.
func environment(r Request) (dropIn, handler []byte) {
	variables := runner.Environment(r.Config, journal.Job{Machine: r.Machine, ProviderID: r.ProviderID, KubernetesVersion: r.KubernetesVersion})
	dropIn = []byte("[Service]\n")
	handler = []byte("#part-handler\nimport os\ndef list_types(): return []\ndef handle_part(*_): pass\n")
	// Both systemd and Python read Go's escapes.
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		dropIn = fmt.Appendf(dropIn, "Environment=%s\n", strings.ReplaceAll(strconv.QuoteToASCII(name+"="+variables[name]), "%", "%%"))
		handler = fmt.Appendf(handler, "os.environ[%q] = %+q\n", name, variables[name])
	}
	return dropIn, handler
}
