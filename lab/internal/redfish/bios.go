package redfish

import (
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
)

// The BIOS of the lab's own tree, once AddBIOS has made it.
const (
	BIOSPath     = SystemPath + "/Bios"
	RegistryPath = rootPath + "/Registries/Files/bios.json"
)

// Quirks of BIOS settings.
const (
	DropsStaged  Quirk = "accepts BIOS settings and drops them"
	DropsAtReset Quirk = "drops pending BIOS settings at a reset"
	NeedsJob     Quirk = "stages BIOS settings only with an apply time"
	NoApplyTime  Quirk = "lists apply times, and refuses one"
	OneJob       Quirk = "refuses BIOS settings while some are pending"
)

const (
	attributes = "Attributes"
	applyTime  = "@Redfish.SettingsApplyTime"
)

// AddBIOS gives the first system of the lab's own tree BIOS settings, their registry and firmware versions.
func (s *Server) AddBIOS() {
	s.mu.Lock()
	defer s.mu.Unlock()
	const registries, inventory = rootPath + "/Registries", rootPath + "/UpdateService/FirmwareInventory"
	choice := func(name string, first, second string) Resource {
		return Resource{"AttributeName": name, "Type": "Enumeration", "Value": []any{Resource{"ValueName": first}, Resource{"ValueName": second}}}
	}
	maps.Copy(s.tree[SystemPath], Resource{"Bios": link(BIOSPath), "BiosVersion": "1.2.3", "SecureBoot": link(SystemPath + "/SecureBoot")})
	maps.Copy(s.tree, tree{
		BIOSPath: {
			"AttributeRegistry": "LabBios.v1_0_0",
			attributes:          Resource{"Virtualization": "Disabled", "Turbo": "Off", "BootDelay": 5.0, "Console": false, "Model": "Lab", "AdminPassword": "open sesame"},
			settings:            Resource{"SettingsObject": link(BIOSPath + "/Settings"), "SupportedApplyTimes": []any{"OnReset"}},
		},
		BIOSPath + "/Settings":         {},
		registries:                     {"Members": []any{link(registries + "/LabBios.v1_0_0")}},
		registries + "/LabBios.v1_0_0": {"Location": []any{Resource{"Uri": RegistryPath}}},
		RegistryPath: {"RegistryEntries": Resource{attributes: []any{
			choice("Virtualization", "Enabled", "Disabled"), choice("Turbo", "On", "Off"),
			Resource{"AttributeName": "BootDelay", "Type": "Integer", "LowerBound": 0, "UpperBound": 60},
			Resource{"AttributeName": "Model", "Type": "String", "ReadOnly": true},
		}}},
		SystemPath + "/SecureBoot": {"SecureBootCurrentBoot": "Enabled"},
		inventory:                  {"Members": []any{link(inventory + "/1")}},
		inventory + "/1":           {"Name": "Network card", "Version": "4.5"},
	})
}

// biosOf returns a system's Bios and the path of its Settings object.
func (t tree) biosOf(system Resource) (bios Resource, pending string) {
	bios = t.get(at[string](system, "Bios", "@odata.id"))
	return bios, strings.TrimRight(at[string](bios, settings, "SettingsObject", "@odata.id"), "/")
}

// stageBIOS checks names and types, as every BMC does, and leaves the registry to the client.
func (s *Server) stageBIOS(path string, header http.Header, body Resource) answer {
	var bios Resource
	for _, system := range s.tree.systems() {
		if b, pending := s.tree.biosOf(system); pending == path {
			bios = b
		}
	}
	_, taken := s.etags(path)
	timed := slices.Contains(at[[]any](bios, settings, "SupportedApplyTimes"), any(at[string](body, applyTime, "ApplyTime")))
	staged := at[Resource](s.tree[path], attributes)
	switch match := header.Get("If-Match"); {
	case bios == nil:
		return refuse(http.StatusMethodNotAllowed, "Base.1.0.OperationNotAllowed")
	case match == "" && s.quirks[NeedsIfMatch]:
		return refuse(http.StatusPreconditionRequired, "Base.1.0.PreconditionRequired")
	case match != "" && match != taken:
		return refuse(http.StatusPreconditionFailed, "Base.1.0.PreconditionFailed")
	case s.strikes(InPOST):
		return refuse(http.StatusBadRequest, "iLO.2.14.UnableToModifyDuringSystemPOST")
	case body[applyTime] != nil && (!timed || s.quirks[NoApplyTime]):
		return refuse(http.StatusBadRequest, "Base.1.0.PropertyUnknown "+applyTime)
	case s.quirks[OneJob] && len(staged) > 0:
		return refuse(http.StatusBadRequest, "IDRAC.2.8.SYS011")
	}
	sent := at[Resource](body, attributes)
	for name, value := range sent {
		if current, known := at[Resource](bios, attributes)[name]; !known {
			return refuse(http.StatusBadRequest, "Base.1.0.PropertyUnknown")
		} else if current != nil && reflect.TypeOf(current) != reflect.TypeOf(value) {
			return refuse(http.StatusBadRequest, "Base.1.0.PropertyValueTypeError")
		}
	}
	if !s.quirks[DropsStaged] && (timed || !s.quirks[NeedsJob]) {
		merged := Resource{}
		maps.Copy(merged, staged)
		maps.Copy(merged, sent)
		s.tree[path][attributes] = merged
	}
	return answer{status: http.StatusNoContent}
}

// Reboot is the first system's own, for which the BMC gets no request.
func (s *Server) Reboot() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.applyBIOS(s.tree[SystemPath])
}

// applyBIOS is what a boot does with the pending settings.
func (s *Server) applyBIOS(system Resource) {
	bios, pending := s.tree.biosOf(system)
	if s.tree[pending] == nil {
		return
	}
	if !s.quirks[DropsAtReset] {
		maps.Copy(at[Resource](bios, attributes), at[Resource](s.tree[pending], attributes))
	}
	delete(s.tree[pending], attributes)
}
