package bootdisk

import (
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// maxSettingsBytes keeps an odd image from filling the memory.
	maxSettingsBytes = mebibyte
	configDrive      = "ConfigDrive"
)

var (
	cloudInitUnits = []string{
		"cloud-init.target", "cloud-init-local.service", "cloud-init.service", "cloud-init-main.service", "cloud-init-network.service", "cloud-final.service",
	}
	policyDisabled = regexp.MustCompile(`(?m)^policy:(.*[\s"',])?disabled`)
	forcedSource   = regexp.MustCompile(`(?m)^datasource:[ \t]*["']?(\w+)`)
)

// checkCloudInit returns why the cloud-init of a file system, if it has one, would not follow a config drive.
func checkCloudInit(volume fs.FS) error {
	for _, folder := range cloudFolders(volume) {
		if err := checkEnabled(volume, folder); err != nil {
			return err
		}
		sources, from := dataSources(volume, folder)
		if from != "" && !slices.Contains(sources, configDrive) {
			return fmt.Errorf("the image's cloud-init would not read the config drive, since /%s allows only [%s]; add ConfigDrive there, or use another image",
				from, strings.Join(sources, ", "))
		}
		own := glob(volume, "var/lib/cloud/instances/*/manual-clean")
		if from == "" || slices.Contains(sources[:slices.Index(sources, configDrive)], "NoCloud") {
			own = append(own, glob(volume, "var/lib/cloud/seed/nocloud*/meta-data")...)
		}
		if len(own) > 0 {
			return fmt.Errorf("the image's cloud-init would prefer its own data to the config drive, because of /%s; run `cloud-init clean --seed` in the image, or use another", own[0])
		}
		if err := checkTakesNetwork(volume, folder); err != nil {
			return err
		}
	}
	return checkKernelArguments(readable{volume})
}

// checkTakesNetwork refuses settings that suit only the machine on which the image was built.
// cloud-init merges the key from all its files, so a file that sorts before ours counts too.
func checkTakesNetwork(volume fs.FS, folder string) error {
	const lost = "the image's cloud-init would not set up the host's network"
	if _, from := setting(volume, folder, "network"); from != "" {
		return fmt.Errorf("%s, since /%s has the key network; take that key out of the image, or use a cloud image", lost, from)
	}
	if off := glob(volume, "var/lib/cloud/data/upgraded-network"); len(off) > 0 {
		return fmt.Errorf("%s, because of /%s; build the image without that, or use another", lost, off[0])
	}
	return nil
}

func cloudFolders(volume fs.FS) []string {
	return glob(volume, "etc/cloud", "ostree/deploy/*/deploy/*/etc/cloud")
}

func glob(volume fs.FS, patterns ...string) (names []string) {
	for _, pattern := range patterns {
		found, _ := fs.Glob(volume, pattern) // a name from the image that is no pattern finds nothing
		names = append(names, found...)
	}
	return names
}

func checkEnabled(volume fs.FS, folder string) error {
	disabled := func(by string) error {
		return fmt.Errorf("the image's cloud-init is disabled by /%s; build the image without that, or use another", by)
	}
	if _, err := fs.Stat(volume, folder+"/cloud-init.disabled"); err == nil {
		return disabled(folder + "/cloud-init.disabled")
	}
	if policyDisabled.Match(readSettings(volume, folder+"/ds-identify.cfg")) {
		return disabled(folder + "/ds-identify.cfg")
	}
	for _, unit := range cloudInitUnits {
		name := path.Join(folder, "../systemd/system", unit)
		if target, _ := fs.ReadLink(volume, name); target == "/dev/null" {
			return disabled(name)
		}
	}
	return checkWanted(volume, path.Join(folder, "../.."))
}

// checkWanted finds a unit that `systemctl disable` has left with nothing to start it.
func checkWanted(volume fs.FS, root string) error {
	if id := readSettings(volume, path.Join(root, "etc/machine-id")); id == nil || strings.HasPrefix(string(id), "uninitialized") {
		return nil // systemd enables units by their presets at such a boot
	}
	units := func(name string) []string {
		return glob(volume, path.Join(root, "etc/systemd/system", name), path.Join(root, "usr/lib/systemd/system", name), path.Join(root, "lib/systemd/system", name))
	}
	for _, unit := range []string{"cloud-init-local", "cloud-final"} {
		// With a pattern, Glob lists a link that it cannot follow.
		if len(units(unit+".servic[e]")) > 0 && len(units("*.wants/"+unit+".servic[e]")) == 0 {
			return fmt.Errorf("the image's %s.service is not enabled; enable it in the image, or use another", unit)
		}
	}
	return nil
}

// dataSources returns those that cloud-init tries, and the file that says so. With no such file it tries all.
func dataSources(volume fs.FS, folder string) (sources []string, from string) {
	if forced := forcedSource.FindSubmatch(readSettings(volume, folder+"/ds-identify.cfg")); forced != nil {
		return []string{string(forced[1])}, folder + "/ds-identify.cfg"
	}
	list, from := setting(volume, folder, "datasource_list")
	return words(list), from
}

// setting returns the value under a path of keys, and the last file that sets it.
func setting(volume fs.FS, folder string, keys ...string) (value *yaml.Node, from string) {
	for _, name := range glob(volume, folder+"/cloud.cfg", folder+"/cloud.cfg.d/*.cfg") { // sorted, as cloud-init reads them
		// A node, since cloud-init takes a key twice.
		var document yaml.Node
		if yaml.Unmarshal(readSettings(volume, name), &document) != nil || len(document.Content) == 0 {
			continue
		}
		if found := under(document.Content[0], keys); found != nil {
			value, from = found, name
		}
	}
	return value, from
}

func under(node *yaml.Node, keys []string) (found *yaml.Node) {
	if len(keys) == 0 {
		return node
	}
	for pair := range slices.Chunk(node.Content, 2) {
		if node.Kind == yaml.MappingNode && pair[0].Value == keys[0] {
			found = under(pair[1], keys[1:])
		}
	}
	return found
}

// words returns nothing for what is no list of them.
func words(node *yaml.Node) (list []string) {
	if node == nil || node.Decode(&list) != nil {
		return nil
	}
	return list
}

// readSettings returns nothing for what is no readable file.
func readSettings(volume fs.FS, name string) []byte {
	if info, err := fs.Stat(volume, name); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := volume.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, maxSettingsBytes))
	return data
}
