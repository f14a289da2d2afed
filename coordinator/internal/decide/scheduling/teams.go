package scheduling

import (
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lease"
)

// ForNoTeam says that no other namespace gets the host, whatever it is granted. It goes by the host's last word.
func ForNoTeam(h *v1alpha1.Host) bool {
	o := candidate{host: h, claim: &lease.Claim{RecordsTenant: true}}
	if h.Status.Offer != nil {
		o.claim = claimOf(h.Status.Offer)
	}
	var ofAnyTeam demand // its namespace is not the Host's
	why := ofAnyTeam.unable(&o)
	return why == holdsBMCPasswords || why == tooOldForTeams
}
