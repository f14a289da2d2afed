package netconfig

import (
	"encoding/json"
	"fmt"
	"slices"
)

// Renderer is the network manager for which an image's cloud-init writes.
type Renderer string

// The renderers, as an error names them.
const (
	UnknownRenderer Renderer = ""
	Netplan         Renderer = "netplan"
	NetworkManager  Renderer = "NetworkManager"
	Networkd        Renderer = "systemd-networkd"
	Ifupdown        Renderer = "ifupdown"
	Ifcfg           Renderer = "ifcfg scripts"
)

// CloudInit is a network as a config drive gives it to cloud-init.
type CloudInit struct {
	// NetworkData is OpenStack's network_data.json.
	NetworkData []byte
	// Settings go in cloud.cfg.d. A network in them overrides NetworkData.
	Settings []byte
	// Script is for a shell, to run once before the user's data.
	Script []byte
}

// Empty says that the image's defaults stay.
func (n Network) Empty() bool { return len(n.links) == 0 }

// NeedsSettings says that a system which only tries DHCP on its cards would find no network.
func (n Network) NeedsSettings() bool {
	return !n.Empty() && !slices.ContainsFunc(n.links, func(l *link) bool { return l.kind == card && (l.v4.dynamic() || l.v6.dynamic() && !l.static()) })
}

// ForCloudInit returns the network for an image, or why that image would not set it up.
// netplan and NetworkManager get their own form, since cloud-init's translations lose much.
func (n Network) ForCloudInit(r Renderer) (form CloudInit, err error) {
	settings := object{}
	switch r {
	case Netplan:
		settings["network"] = n.netplan() // cloud-init passes it on unchanged
	case NetworkManager:
		settings["network"], form.Script = object{"config": "disabled"}, n.activation()
	default:
		if err := n.checkTranslation(r); err != nil {
			return CloudInit{}, err
		}
	}
	if form.Settings, err = json.Marshal(settings); err != nil { // JSON is YAML
		return CloudInit{}, err
	}
	form.NetworkData, err = json.Marshal(n.openStack(r))
	return form, err
}

// activation installs and starts NetworkManager's profiles. As files
// of the config drive they would get a mode for which it ignores them.
func (n Network) activation() []byte {
	var script ini
	for _, f := range n.Keyfiles() {
		script.add("install -D -m 600 /dev/stdin /etc/NetworkManager/system-connections/%s <<'END'\n%sEND", f.Name, f.Data)
	}
	script.add("nmcli connection reload || exit 0") // it reads them when it starts
	// A card may have taken another profile. Bonds and VLANs follow by themselves.
	for i, l := range n.links {
		script.addIf(l.kind == card, "nmcli --wait 0 connection up hostlease-%d", i)
	}
	script.add("seconds=90")
	for i, l := range n.links {
		script.addIf(l.master == nil,
			`until [ "$(LC_ALL=C nmcli -g GENERAL.STATE connection show hostlease-%d)" = activated ] || [ $((seconds -= 1)) -lt 0 ]; do sleep 1; done`, i)
	}
	return script
}

// checkTranslation returns what cloud-init would lose of NetworkData.
func (n Network) checkTranslation(r Renderer) error {
	const remedy = "use an image with netplan or NetworkManager"
	stacked := n.having(func(l *link) bool { return l.kind != card })
	lost := n.lostInTranslation()
	switch {
	case r == Networkd && len(stacked) > 0:
		return fmt.Errorf("the image's cloud-init cannot set up the %s %s with %s; %s", stacked[0].kind, stacked[0].name, r, remedy)
	case lost == "":
		return nil
	case r == UnknownRenderer:
		return fmt.Errorf("the host has %s, and the image does not show whether it can set that up; %s, and a root on ext4 or XFS in a plain partition", lost, remedy)
	}
	return fmt.Errorf("the host has %s, which the image's cloud-init may not set up with %s; %s", lost, r, remedy)
}

// lostInTranslation describes a setting that not every renderer keeps, if there is one.
func (n Network) lostInTranslation() string {
	for _, l := range n.links {
		for _, f := range []family{l.v4, l.v6} {
			for _, r := range f.routes {
				if r.onLink {
					return fmt.Sprintf("the gateway %s outside the subnets of %s", r.via, l.name)
				} else if len(f.addresses) == 0 {
					return fmt.Sprintf("a static route to %s beside the lease of %s", r.to, l.name)
				}
			}
		}
	}
	// A static link has all the name servers.
	if own := n.nameServers(family{dhcp: true}); len(own) > 0 && !slices.ContainsFunc(n.links, (*link).static) {
		return fmt.Sprintf("the name server %s beside those of its lease", own[0])
	}
	return ""
}
