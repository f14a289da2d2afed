package redfish

const (
	managerPath = rootPath + "/Managers/1"
	// These are of Supermicro's X11.
	isoSlots  = managerPath + "/VM1"
	isoConfig = isoSlots + "/CfgCD"

	insertAction = "#VirtualMedia.InsertMedia"
	ejectAction  = "#VirtualMedia.EjectMedia"
	importTarget = managerPath + "/Actions/Oem/OemManager.ImportSystemConfiguration"
)

// SlotPath is the CD slot of the lab's own tree, unless a quirk moves it.
const SlotPath = SystemPath + "/VirtualMedia/CD"

// addMedia gives the first system of the lab's own tree its manager and its slots.
func (t tree) addMedia(has map[Quirk]bool) {
	system, manager := t[SystemPath], Resource{"@odata.id": managerPath, "@odata.type": "#Manager.v1_10_0.Manager"}
	t[managerPath], system["Links"] = manager, Resource{"ManagedBy": []any{link(managerPath)}}
	if boot := at[Resource](system, "Boot"); has[BootsUsbCd] || has[ListsUsbCdInVain] || has[IsoConfig] {
		boot[bootTarget+allowable] = append(at[[]any](boot, bootTarget+allowable), "UsbCd")
		system["Manufacturer"] = "Supermicro"
	}
	if has[ListsUsbCdInVain] {
		system["Model"] = "ARS-111GL-NHR"
	}
	if has[BootsByImport] {
		system["Manufacturer"], manager["Model"], manager["FirmwareVersion"] = "Dell Inc.", "17G Monolithic", "1.20.25.00"
		manager["Actions"] = Resource{"Oem": Resource{"#OemManager.ImportSystemConfiguration": Resource{"target": importTarget}}}
	}
	owner, slots := system, SystemPath+"/VirtualMedia"
	switch {
	case has[NoMedia]:
		return
	case has[IsoConfig]:
		manager["VirtualMedia"] = link(isoSlots)
		t[isoSlots] = Resource{"Members": []any{}, "Oem": Resource{"Supermicro": Resource{"VirtualMediaConfig": link(isoConfig)}}}
		t[isoConfig] = Resource{"Host": "", "Path": ""}
		return
	case has[MediaOnManager]:
		owner, slots = manager, managerPath+"/VirtualMedia"
	}
	var members []any
	add := func(id string, types ...any) {
		path := slots + "/" + id
		actions := Resource{
			insertAction: Resource{"target": path + "/Actions/VirtualMedia.InsertMedia"},
			ejectAction:  Resource{"target": path + "/Actions/VirtualMedia.EjectMedia"},
		}
		if has[NoEjectAction] {
			delete(actions, ejectAction)
		}
		t[path] = Resource{"@odata.id": path, "Id": id, "MediaTypes": types, "Image": nil, "Inserted": false, "Actions": actions}
		if has[MediaByPatch] {
			delete(t[path], "Actions")
		}
		members = append(members, link(path))
	}
	add("Floppy", "Floppy", "USBStick")
	if has[FirstSlotRefuses] {
		add("KVM", "CD")
	}
	switch {
	case has[MediaByPatch]:
		add("Remote1", "CD")
		add("RDOC1", "CD")
		add("EXT1", "CD")
	case has[OnlyDVD]:
		add("DVD", "DVD")
	default:
		add("CD", "CD", "DVD")
	}
	owner["VirtualMedia"], t[slots] = link(slots), Resource{"@odata.id": slots, "Members": members}
}
