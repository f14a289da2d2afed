package lifecycle

import (
	"fmt"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// InstallRefusal says who still uses the host, or returns "". It is stricter than
// CleanRefusal, since an install drops the binding and leaves no release to finish.
func (f *Facts) InstallRefusal() string {
	switch why, m := f.CleanRefusal(), f.Tenant(); {
	case why != "":
		return why
	case m != nil:
		return fmt.Sprintf("Host %s is in use by Machine %s, which is not gone yet. Run %s, and see the Host's condition Released", f.Key.Name, m.Ref.Name, m.DeleteCommand())
	case f.Node != nil && f.Node.Ready:
		return fmt.Sprintf("Host %s is in use by Node %s, which is Ready. Drain it and run %s first", f.Key.Name, f.Node.Name, f.Node.Command("delete"))
	case f.Binding() != nil && f.Stage() != v1alpha1.StageReleasing:
		return fmt.Sprintf("Host %s is bound to Machine %s, which is missing. Restore and delete the Machine; or make sure that the host is off, run %s, and apply the Host again",
			f.Key.Name, f.Binding().Machine.Name, f.ForceCommand())
	}
	return ""
}

// unwiped is a pool that no Machine is in, so the host takes none until 'host clean' has wiped its data.
const unwiped = "the system before its rescue"

// KeptByInstall is what a new system must know of the disks that an install spares.
func (f *Facts) KeptByInstall() v1alpha1.KeptData {
	kept := v1alpha1.KeptData{WipeDisks: f.Host.Status.Cleaning.WipeDisks, KeptFor: string(f.dataToKeep())}
	// A restore loses the status. Its machine ID is written along with the disks.
	disksKnown := f.Host.Status.Identity.MachineID != ""
	if len(kept.WipeDisks) == 0 {
		kept.WipeDisks = f.Recorded().WipeDisks
	}
	var (
		noDisks = disksKnown && len(kept.WipeDisks) == 0
		wiped   = f.Binding() == nil && f.Recorded().Offer != nil && f.Recorded().KeptFor == ""
	)
	if kept.KeptFor == "" && (noDisks || wiped) {
		return kept
	}
	switch ran, before := binding.MachineOf(f.Host).Namespace, f.LastTenant(); {
	case f.Binding() == nil:
		kept.LastTenant = f.StoredTenant(before)
	// Nothing shows whether the binding came as far as erasing the other's data.
	case before != "" && before != ran:
		kept.LastTenant = f.StoredTenant(binding.UnknownTenant)
	default:
		kept.LastTenant = f.StoredTenant(ran)
	}
	if kept.KeptFor == "" && (len(kept.WipeDisks) > 0 || kept.LastTenant != nil) {
		kept.KeptFor = unwiped
	}
	return kept
}

func (f *Facts) rescueAdvice() string {
	return "If it no longer boots, rescue it once its Machine is gone, with " + f.HostCommand("install")
}
