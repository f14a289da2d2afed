package check

import (
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/chaos/history"
)

func at(second int) time.Time { return time.Unix(1_700_000_000+int64(second), 0) }

// story is a history that keeps every promise. Host h serves Machine a, which is
// deleted after a calm, and then Machine b.
type story struct {
	history.History
	host, a, b, node *history.Object
}

func version(second int, binding history.BindingID, stage v1alpha1.Stage) history.Version {
	v := history.Version{Since: at(second), Until: at(second), Binding: binding, Stage: stage}
	if binding != "" {
		v.Host, v.MachineID = "h", "id-"+string(binding)
	}
	return v
}

func entry(second int, step history.Step, binding history.BindingID) history.Entry {
	occupied := step != history.ProvisionHook && step != history.Bootstrap
	return history.Entry{
		At: at(second), Host: "h", Step: step, Binding: binding,
		Journalled: binding != "", Running: occupied && step != history.DeprovisionHook, Files: occupied, Spared: true,
	}
}

func newStory() *story {
	s := &story{
		host: &history.Object{Kind: history.Host, Name: "h", UID: "h", Created: at(0), Versions: []history.Version{
			version(0, "", ""), version(2, "A", v1alpha1.StageReserved), version(4, "A", v1alpha1.StageBound),
			version(21, "A", v1alpha1.StageReleasing), version(28, "", ""),
			version(30, "B", v1alpha1.StageReserved), version(32, "B", v1alpha1.StageBound),
		}},
		a:    &history.Object{Kind: history.Machine, Name: "a", UID: "a", Created: at(1), Gone: at(27), Versions: []history.Version{version(3, "A", ""), version(20, "A", "")}},
		b:    &history.Object{Kind: history.Machine, Name: "b", UID: "b", Created: at(29), Versions: []history.Version{version(31, "B", "")}},
		node: &history.Object{Kind: history.Node, Name: "h", UID: "n", Created: at(7), Gone: at(26), Versions: []history.Version{version(7, "A", "")}},
	}
	s.a.Versions[1].Deleting = true
	s.Objects = []*history.Object{s.host, s.a, s.node, s.b}
	s.Deletions = []history.Deletion{
		{At: at(20), Kind: history.Machine, Name: "a", Hit: "a"},
		{At: at(26), Kind: history.Node, Name: "h", Hit: "n", ByCoordinator: true},
	}
	s.Ledger = []history.Entry{
		entry(5, history.ProvisionHook, "A"), entry(6, history.Bootstrap, "A"), entry(7, history.KubeletStarted, "A"), entry(14, history.Census, ""),
		entry(22, history.WorkloadStopped, "A"), entry(23, history.DeprovisionHook, "A"),
		entry(33, history.ProvisionHook, "B"), entry(34, history.Bootstrap, "B"), entry(35, history.KubeletStarted, "B"), entry(40, history.Census, ""),
	}
	s.Notes = []history.Note{{At: at(10), Event: history.CalmBegan}, {At: at(15), Event: history.CalmEnded}, {At: at(41), Event: history.ReachRefused}}
	return s
}

func (s *story) entry(second int) *history.Entry {
	return &s.Ledger[slices.IndexFunc(s.Ledger, func(e history.Entry) bool { return e.At.Equal(at(second)) })]
}

func (s *story) drop(second int) {
	s.Ledger = slices.DeleteFunc(s.Ledger, func(e history.Entry) bool { return e.At.Equal(at(second)) })
}

func (s *story) ran(e history.Entry) {
	s.Ledger = append(s.Ledger, e)
	slices.SortStableFunc(s.Ledger, func(a, b history.Entry) int { return a.At.Compare(b.At) })
}

func (s *story) note(second int, event history.Event) {
	s.Notes = append(s.Notes, history.Note{At: at(second), Event: event, Target: "h"})
}

func (s *story) failB(reason v1alpha1.Reason) {
	s.Notes = append(s.Notes, history.Note{At: at(42), Event: history.Failure, Target: "b", Detail: string(reason)})
}

// askClean puts a request in the place of Machine a's deletion.
func (s *story) askClean(binding string, second int) {
	s.Deletions = s.Deletions[1:]
	s.host.Versions[3].Request = &v1alpha1.Request{Action: v1alpha1.ActionClean, BindingID: binding, RequestedAt: metav1.NewTime(at(second))}
}

// deleteHost puts the Host's deletion in the place of Machine a's, and makes it anew for Machine b.
func (s *story) deleteHost(mode v1alpha1.DeletionMode) {
	s.Deletions[0] = history.Deletion{At: at(20), Kind: history.Host, Name: "h", Hit: "h"}
	s.Objects = append(s.Objects, &history.Object{Kind: history.Host, Name: "h", UID: "h2", Created: at(28), Versions: s.host.Versions[4:]})
	s.host.Versions, s.host.Gone = s.host.Versions[:4], at(28)
	s.host.Versions[3].Deleting, s.host.Versions[3].Deletion = true, mode
}

// loseB deletes the Host under Machine b, which fails and loses its Node with no cleaning.
func (s *story) loseB(mode v1alpha1.DeletionMode) {
	deleted := version(37, "B", v1alpha1.StageBound)
	deleted.Deleting, deleted.Deletion = true, mode
	s.host.Versions, s.host.Gone = append(s.host.Versions, deleted), at(42)
	s.Objects = append(s.Objects, &history.Object{Kind: history.Node, Name: "h", UID: "n2", Created: at(35), Gone: at(41), Versions: []history.Version{version(35, "B", "")}})
	s.Deletions = append(s.Deletions,
		history.Deletion{At: at(37), Kind: history.Host, Name: "h", Hit: "h"},
		history.Deletion{At: at(41), Kind: history.Node, Name: "h", Hit: "n2", ByCoordinator: true})
	s.failB(v1alpha1.ReasonHostDeleted)
}

// fence cuts the power under Machine a.
func (s *story) fence(second int) {
	s.host.Versions[3].Attempts = "attempt"
	s.note(second, history.BMCOff)
}

// ownA makes Machine a a HostleaseMachine.
func (s *story) ownA() {
	s.a.Versions[0].Owner = "owner"
	s.Objects = append(s.Objects, &history.Object{Kind: history.Owner, Name: "a", UID: "owner", Gone: at(27), Versions: []history.Version{version(1, "", "")}})
}

// share gives each Machine a team, which may have one host and pass it on in place.
func (s *story) share() {
	for i, v := range s.host.Versions {
		s.host.Versions[i].Team = string(v.Binding)
	}
	for _, team := range []string{"A", "B"} {
		s.Grants = append(s.Grants, history.Grant{Team: team, Hosts: []string{"g", "h"}, Max: new(int32(1)), InPlace: true})
	}
}

// holdG gives team B another Host, from that second on.
func (s *story) holdG(second int) *history.Object {
	v := version(second, "C", v1alpha1.StageBound)
	v.Host, v.Team = "g", "B"
	g := &history.Object{Kind: history.Host, Name: "g", UID: "g", Versions: []history.Version{v}}
	s.Objects = append(s.Objects, g)
	return g
}

func TestHistoriesThatKeepThePromises(t *testing.T) {
	for name, doctor := range map[string]func(*story){
		"as it is":                               func(*story) {},
		"host retire orders it":                  func(s *story) { s.deleteHost(v1alpha1.DeletionRetire); s.note(19, history.Retire) },
		"host retire --force orders a power cut": func(s *story) { s.deleteHost(v1alpha1.DeletionForce); s.note(19, history.Retire); s.fence(21) },
		"a dead host's Host is deleted":          func(s *story) { s.note(36, history.PowerCut); s.entry(40).Running = false; s.loseB("") },
		"the owner of a HostleaseMachine is deleted": func(s *story) {
			s.ownA()
			s.Deletions = append(s.Deletions, history.Deletion{At: at(19), Kind: history.Owner, Name: "a", Hit: "owner"})
		},
		"an edit spares what the coordinator owns":     func(s *story) { s.host.Versions[2].ByHand = true },
		"a deletion with no answer":                    func(s *story) { s.Deletions[0].Hit = "" },
		"a request orders it":                          func(s *story) { s.askClean("A", 20) },
		"a request meets a host that is clean already": func(s *story) { s.askClean("A", 20); s.ran(entry(24, history.DeprovisionHook, "")) },
		"a fault fails a Machine":                      func(s *story) { s.note(34, history.FaultEnded); s.failB(v1alpha1.ReasonProvisioningFailed) },
		"a Host goes while it is Reserved": func(s *story) {
			s.Objects = append(s.Objects, &history.Object{Kind: history.Host, Name: "g", UID: "g", Gone: at(36), Versions: []history.Version{version(30, "B", v1alpha1.StageReserved)}})
			s.Deletions = append(s.Deletions, history.Deletion{At: at(36), Kind: history.Host, Name: "g", Hit: "g"})
			s.failB(v1alpha1.ReasonHostLost)
		},
		"teams pass a host on":               (*story).share,
		"a restored binding exceeds a limit": func(s *story) { s.share(); s.holdG(31).Gone = at(39) },
		"a Host that is gone leaves room":    func(s *story) { s.share(); s.holdG(20).Gone = at(29) },
		"a hook runs again":                  func(s *story) { s.ran(entry(5, history.ProvisionHook, "A")) },
		"a power cut ends the workload":      func(s *story) { s.note(36, history.PowerCut); s.entry(40).Running = false },
	} {
		s := newStory()
		doctor(s)
		if found := All(&s.History); len(found) > 0 {
			t.Errorf("%s: got %v", name, found)
		}
	}
}

func TestEachCheckCanFail(t *testing.T) {
	failed := map[Promise]bool{}
	for _, tc := range []struct {
		want   Promise
		words  string
		doctor func(*story)
	}{
		{OneToOne, "and also binding", func(s *story) { s.b.Versions[0].MachineID, s.host.Versions[6].MachineID = "id-A", "id-A" }},
		{OneToOne, "serves the Machines", func(s *story) { s.b.Versions[0].MachineID = "another" }},
		{OneToOne, "and before that on h", func(s *story) { s.ran(entry(36, history.Bootstrap, "B")) }},

		{RecordFirst, "before its Host was Bound", func(s *story) { s.host.Versions[2].Since = at(6) }},
		{RecordFirst, "before a Machine had committed", func(s *story) { s.a.Versions[0].Since = at(6) }},
		{RecordFirst, "before the journal", func(s *story) { s.entry(6).Journalled = false }},

		{OnlyAnOrderDestroys, "deprovision-hook on h", func(s *story) { s.Deletions = s.Deletions[1:] }},
		{OnlyAnOrderDestroys, "workload-stopped on h", func(s *story) { s.Deletions[0].At = at(23) }},
		{OnlyAnOrderDestroys, "deleted Node h", func(s *story) { s.node.Versions[0].Binding = "B" }},
		{OnlyAnOrderDestroys, "deleted Machine a", func(s *story) { s.Deletions[0].ByCoordinator = true }},
		{OnlyAnOrderDestroys, `end of binding "A"`, func(s *story) { s.Deletions[0].At, s.Deletions[0].Hit = at(0), "" }}, // of an earlier Machine a
		{OnlyAnOrderDestroys, `end of binding "A"`, func(s *story) { s.askClean("", 1) }},                                 // of the free host
		{OnlyAnOrderDestroys, `end of binding "A"`, func(s *story) { s.askClean("Z", 20) }},
		{OnlyAnOrderDestroys, `end of binding ""`, func(s *story) { s.ran(entry(29, history.DeprovisionHook, "")) }},
		{OnlyAnOrderDestroys, "while it ran binding B", func(s *story) { s.ran(entry(36, history.DeprovisionHook, "A")); s.entry(36).Running = true }},
		{OnlyAnOrderDestroys, "are gone from h", func(s *story) { s.note(8, history.PowerCut); s.entry(40).Running = false }},
		{OnlyAnOrderDestroys, "are gone from h", func(s *story) { s.note(36, history.PowerCut); s.entry(40).Files = false }},
		{OnlyAnOrderDestroys, "b failed with HostLost", func(s *story) { s.note(34, history.FaultEnded); s.failB(v1alpha1.ReasonHostLost) }},
		{OnlyAnOrderDestroys, "b failed with ProvisioningFailed", func(s *story) { s.note(9, history.FaultEnded); s.failB(v1alpha1.ReasonProvisioningFailed) }},

		// Deleting a Host is no order, whatever the coordinator writes on it.
		{OnlyAnOrderDestroys, "deprovision-hook on h", func(s *story) { s.deleteHost("") }},
		{OnlyAnOrderDestroys, "workload-stopped on h", func(s *story) { s.deleteHost(v1alpha1.DeletionWait) }},
		{OnlyAnOrderDestroys, "deprovision-hook on h", func(s *story) { s.deleteHost(""); s.note(19, history.PowerCut) }},
		{OnlyAnOrderDestroys, "deprovision-hook on h", func(s *story) { s.deleteHost(v1alpha1.DeletionRetire) }},
		{OnlyAnOrderDestroys, "deprovision-hook on h", func(s *story) { s.deleteHost(""); s.note(19, history.Retire) }},                      // the command failed
		{OnlyAnOrderDestroys, "deprovision-hook on h", func(s *story) { s.deleteHost(v1alpha1.DeletionRetire); s.note(-9, history.Retire) }}, // of an earlier Host h
		{OnlyAnOrderDestroys, "nobody had asked", func(s *story) { s.deleteHost(""); s.fence(21) }},
		{OnlyAnOrderDestroys, "nobody had asked", func(s *story) { s.deleteHost(""); s.note(19, history.PowerCut); s.fence(21) }},
		{OnlyAnOrderDestroys, "are gone from h", func(s *story) { s.note(36, history.PowerCut); s.entry(40).Files = false; s.loseB("") }},
		{OnlyAnOrderDestroys, "b failed with HostDeleted", func(s *story) { s.loseB("") }},
		{OnlyAnOrderDestroys, "deleted Node h", func(s *story) { s.loseB("") }},
		{OnlyAnOrderDestroys, "deleted Node h", func(s *story) { s.note(38, history.PowerCut); s.loseB(v1alpha1.DeletionWait) }},
		{OnlyAnOrderDestroys, "deprovision-hook on h", (*story).ownA}, // only the HostleaseMachine is deleted
		{OnlyAnOrderDestroys, "an edit changed", func(s *story) { s.host.Versions[2].ByHand, s.host.Versions[2].Guarded = true, "bent" }},

		{DeletionEnds, "did not settle", func(s *story) { s.note(50, history.Stuck) }},
		{DeletionEnds, "never ended", func(s *story) { s.b.Versions[0].Deleting = true }},

		{CleanBeforeReuse, "no deprovision hook", func(s *story) { s.drop(23) }},
		{CleanBeforeReuse, "workload (true)", func(s *story) { s.entry(33).Running = true }},
		{CleanBeforeReuse, "files (true)", func(s *story) { s.entry(33).Files = true }},
		{CleanBeforeReuse, "while Machine a", func(s *story) { s.a.Gone = at(33) }},
		{CleanBeforeReuse, "while Node h", func(s *story) { s.node.Gone = time.Time{} }},

		{FencedMeansSeen, "no BMC said so", func(s *story) { s.host.Versions[3].Power = v1alpha1.PowerOff }},
		{FencedMeansSeen, "no BMC said so", func(s *story) { s.host.Versions[3].Phase = v1alpha1.PhaseOff }},
		{FencedMeansSeen, "Node h is said", func(s *story) { s.node.Versions[0].OutOfService = true }},
		{OnlyAnOrderDestroys, "no attempt recorded under binding \"B\"", func(s *story) {
			s.host.Versions[3].Attempts = "late"
			s.note(36, history.BMCOff)
		}},
		{OnlyAnOrderDestroys, "nobody had asked", func(s *story) {
			s.host.Versions[2].Attempts = "unasked"
			s.note(9, history.BMCOff)
		}},

		{SpeaksForItself, "the gate let", func(s *story) { s.note(41, history.ReachGranted) }},

		{EtcdIsDisposable, "provision-hook ran", func(s *story) { s.ran(entry(12, history.ProvisionHook, "A")) }},
		{EtcdIsDisposable, "Node h was deleted", func(s *story) { s.Deletions[1].At = at(12) }},
		{EtcdIsDisposable, "binding of Host h changed", func(s *story) { s.host.Versions[3].Since = at(12) }},
		{EtcdIsDisposable, "never served", func(s *story) { s.drop(35) }},

		{CleaningHasBounds, "outside the documented paths", func(s *story) { s.entry(33).Spared = false }},

		{OnlyWhatWasGranted, "has no grant", func(s *story) { s.share(); s.Grants[1].Hosts = nil }},
		{OnlyWhatWasGranted, "on the fencer h", func(s *story) { s.share(); s.Fencers = []string{"h"} }},
		{OnlyWhatWasGranted, "in place from A to B", func(s *story) { s.share(); s.Grants[0].InPlace = false }},
		{OnlyWhatWasGranted, "in place from A to B", func(s *story) { s.share(); s.Grants[1].InPlace = false }},
		{OnlyWhatWasGranted, "B has 2 hosts", func(s *story) { s.share(); s.holdG(20) }},
	} {
		s := newStory()
		tc.doctor(s)
		found := All(&s.History)
		if !slices.ContainsFunc(found, func(v Violation) bool { return v.Promise == tc.want && strings.Contains(v.What, tc.words) }) {
			t.Errorf("want %q broken with %q, got %v", tc.want, tc.words, found)
		}
		failed[tc.want] = true
	}
	for _, c := range checks {
		if !failed[c.promise] {
			t.Errorf("no history breaks %q", c.promise)
		}
	}
}
