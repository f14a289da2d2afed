package agent_test

import (
	"testing"

	"github.com/hostlease/hostlease/lease"
)

func teamOrder(r *rig) lease.Order {
	return lease.ProvisionOrder{Tenancy: lease.Tenancy{Binding: "a", Namespace: "team-a"}, Format: lease.Script, Bootstrap: []byte(r.script(""))}
}

func TestAHostThatHadAPasswordRefusesATeam(t *testing.T) {
	r := newRig(t)
	r.start()
	change := func(c lease.EntryChange, targets int) {
		r.until("the agent to take the change", func() bool {
			seen := r.mirror.Agent(hostName)
			done := seen.Report != nil && len(seen.Report.Fencer.Targets) == targets
			if !done && seen.Report != nil && !seen.EntriesWaiting {
				r.must(r.mirror.SendEntries(r.Context(), hostName, seen, c))
			}
			return done
		})
	}
	change(lease.EntryChange{Put: []lease.Entry{{Host: "other", Revision: "1", Password: "swordfish"}}}, 1)
	change(lease.EntryChange{Drop: []string{"other"}}, 0)
	r.until("a claim that tells of the password", func() bool {
		claim := r.mirror.Agent(hostName).Claim
		return claim != nil && claim.HoldsBMCPasswords
	})
	r.order(teamOrder(r))
	r.want(r.awaitState(lease.ProvisioningFailed), lease.ProvisioningFailed, "a", "nothing was run", "BMC passwords")
}

func TestASystemThatATeamHadTakesNoEntries(t *testing.T) {
	r := newRig(t)
	if !r.start().Report.TakesEntries() {
		t.Error("a new host takes no entries")
	}
	if r.order(teamOrder(r)).Report.TakesEntries() {
		t.Error("a team's host takes entries")
	}
	r.awaitState(lease.Provisioned)
	if r.release("a").Report.TakesEntries() {
		t.Error("a team's former host takes entries")
	}
}
