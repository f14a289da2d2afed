package power

import (
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// remedyFor replaces one that is about a fencer's config, if its entry is from spec.bmc.
func remedyFor(by binding.Fencer, reason v1alpha1.Reason, remedy string) string {
	switch t := by.Target; {
	case t.Revision == "":
	case reason == v1alpha1.ReasonBMCUnauthorized:
		return "Mend the username or the password in the Secret that spec.bmc.credentialsName names"
	case reason == v1alpha1.ReasonBMCFailing && t.Problem != "":
		return "Check spec.bmc.address, and that this fencer reaches it. A certificate that is not trusted belongs in the Secret's key ca.crt"
	}
	return remedy
}

// entryTrouble is what is wrong with spec.bmc. A fencer that is merely away must not hide another's trouble.
func (f *Facts) entryTrouble() *binding.Condition {
	if c := f.NoEntry; c != nil && (c.Reason != v1alpha1.ReasonNoFencer || len(f.Fencers) == 0) {
		return c
	}
	return nil
}

// entryRemark is for a Host that other entries keep fenceable.
func (f *Facts) entryRemark() string {
	if c := f.entryTrouble(); c != nil {
		return ". " + c.Message
	}
	return ""
}
