package decide

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/scheduling"
	"github.com/hostlease/hostlease/coordinator/internal/decide/status"
	"github.com/hostlease/hostlease/lease"
)

func grant(namespace string, max int, edits ...func(*binding.Grant)) *binding.Grant {
	g := &binding.Grant{Name: namespace, Namespace: namespace, Selector: labels.Everything(), Max: max}
	for _, e := range edits {
		e(g)
	}
	return g
}

func inPlace(g *binding.Grant)   { g.InPlaceReuse = true }
func reserving(g *binding.Grant) { g.Reserved = true }

func grantsOf(all ...*binding.Grant) binding.Grants {
	grants := binding.Grants{}
	for _, g := range all {
		grants[g.Namespace] = append(grants[g.Namespace], g)
	}
	return grants
}

func shared(name string, place int64, edits ...edit) Facts {
	return claiming(name, place, append([]edit{recordsTenant, proven}, edits...)...)
}

func ofTeam(namespace, name string, age time.Duration) *binding.Machine {
	m := waitingFor(name, age)
	m.Ref.Namespace, m.Pool = namespace, binding.Pool{Namespace: namespace, Kind: binding.MachineSetPool, Name: "p"}
	return m
}

func labelled(pairs ...string) edit {
	return func(f *Facts) {
		for ; len(pairs) > 0; pairs = pairs[2:] {
			metav1.SetMetaDataLabel(&f.Host.ObjectMeta, pairs[0], pairs[1])
		}
	}
}

func after(namespace string) edit {
	return func(f *Facts) { f.Agent.Report.LastTenant = &lease.Tenant{Namespace: namespace} }
}

func boundTo(m *binding.Machine) edit {
	return func(f *Facts) {
		f.Host.Spec.Binding = &v1alpha1.Binding{ID: m.Ref.Name, Stage: v1alpha1.StageReleasing, Machine: m.Ref.Stored("ns")}
	}
}

func schedulerOf(grants binding.Grants, hosts ...Facts) *scheduling.Scheduler {
	s := scheduling.New()
	for _, h := range hosts {
		s.Update(h.ForScheduling())
	}
	s.SetGrants(grants)
	return s
}

func hostsOf(assignments []scheduling.Assignment) string {
	var pairs []string
	for _, a := range assignments {
		pairs = append(pairs, a.Machine.Ref.Name+"="+a.Host.Name)
	}
	return strings.Join(pairs, " ")
}

func TestWhatATeamGets(t *testing.T) {
	const unlimited = binding.Unlimited
	a, b := grant("a", unlimited), grant("b", unlimited)
	east := func(g *binding.Grant) { g.Selector = labels.SelectorFromSet(labels.Set{"site": "east"}) }
	room := func(f *Facts) { f.Agent.Claim.Room = lease.Room{DiskBytes: 1, MemoryBytes: 1} }
	keptFor := func(m *binding.Machine) edit { return func(f *Facts) { f.Agent.Report.KeptFor = m.Pool.Stored("ns") } }
	recorded := func(f *Facts) {
		f.Host.Spec.LastKnown = &v1alpha1.LastKnown{LastTenant: &v1alpha1.Tenant{Namespace: "b"}}
	}
	releasedSince := func(f *Facts) {
		old := *f.Agent.Report
		f.Agent.Report.LastTenant, f.Agent.Report.Deprovisioned = &lease.Tenant{Namespace: "b"}, "later"
		f.NoteRelease(f.Host)
		*f.Agent.Report = old
	}
	otherPool := ofTeam("a", "x", 0)
	otherPool.Pool.Name = "q"
	for name, tc := range map[string]struct {
		grants binding.Grants
		hosts  []Facts
		image  bool
		want   string
	}{
		"a new host":                                {grantsOf(a), []Facts{shared("h", 1)}, false, "m=h"},
		"none without a grant":                      {grantsOf(b), []Facts{shared("h", 1)}, false, "1 NotGranted"},
		"none outside the grant's selector":         {grantsOf(grant("a", unlimited, east)), []Facts{shared("h", 1)}, false, "1 NotGranted"},
		"none that another has reserved":            {grantsOf(a, grant("b", unlimited, reserving)), []Facts{shared("h", 1)}, false, "1 NotGranted"},
		"unless it has reserved it too":             {grantsOf(grant("a", unlimited, reserving), grant("b", unlimited, reserving)), []Facts{shared("h", 1)}, false, "m=h"},
		"no fencer":                                 {grantsOf(a), []Facts{shared("h", 1, func(f *Facts) { f.Host.Spec.Fencer = true })}, false, "1 HoldsBMCPasswords"},
		"no BMC's password":                         {grantsOf(a), []Facts{shared("h", 1, func(f *Facts) { f.Agent.Claim.HoldsBMCPasswords = true })}, false, "1 HoldsBMCPasswords"},
		"no host whose agent cannot tell":           {grantsOf(a), []Facts{claiming("h", 1)}, false, "1 AgentTooOldForTeams"},
		"its own last host":                         {grantsOf(a), []Facts{shared("h", 1, after("a"))}, false, "m=h"},
		"not another's in place":                    {grantsOf(a, b), []Facts{shared("h", 1, after("b"))}, false, "1 NeedsReinstall. A host that has served another namespace needs"},
		"nor the operators'":                        {grantsOf(grant("a", unlimited, inPlace)), []Facts{shared("h", 1, after(""))}, false, "1 NeedsReinstall"},
		"nor if only the Host remembers":            {grantsOf(a, b), []Facts{shared("h", 1, recorded)}, false, "1 NeedsReinstall"},
		"nor by a claim from before that":           {grantsOf(a, b), []Facts{shared("h", 1, after("a"), releasedSince)}, false, "1 NotClaiming"},
		"nor if only it allows that":                {grantsOf(grant("a", unlimited, inPlace), b), []Facts{shared("h", 1, after("b"))}, false, "1 NeedsReinstall"},
		"nor if only the other does":                {grantsOf(a, grant("b", unlimited, inPlace)), []Facts{shared("h", 1, after("b"))}, false, "1 NeedsReinstall"},
		"but if both do":                            {grantsOf(grant("a", unlimited, inPlace), grant("b", unlimited, inPlace)), []Facts{shared("h", 1, after("b"))}, false, "m=h"},
		"or by an image":                            {grantsOf(a, b), []Facts{shared("h", 1, after("b"), room)}, true, "m=h"},
		"never the data of a pool of the same name": {grantsOf(a, b), []Facts{shared("h", 1, room, keptFor(ofTeam("b", "x", 0)))}, true, "1 KeptForAnotherPool"},
		"a host counts until it is clean":           {grantsOf(grant("a", 1)), []Facts{shared("h", 1), shared("old", 2, boundTo(ofTeam("a", "x", 0)))}, false, "QuotaReached"},
		"and while it keeps data":                   {grantsOf(grant("a", 1)), []Facts{shared("h", 1), shared("old", 2, keptFor(otherPool))}, false, "QuotaReached"},
		"which its pool gets back all the same":     {grantsOf(grant("a", 0)), []Facts{shared("h", 1, keptFor(ofTeam("a", "x", 0)))}, false, "m=h"},
		"a change of labels makes no room":          {grantsOf(grant("a", 1, east)), []Facts{shared("h", 1, labelled("site", "east")), shared("old", 2, boundTo(ofTeam("a", "x", 0)))}, false, "QuotaReached"},
	} {
		m := ofTeam("a", "m", 0)
		if tc.image {
			m.Image = &binding.Image{}
		}
		assignments, waits := schedulerOf(tc.grants, tc.hosts...).Match([]*binding.Machine{m})
		if got := fmt.Sprint(hostsOf(assignments), waits[m.Ref]); !strings.Contains(got, tc.want) {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestNamespacesTakeTurns(t *testing.T) {
	machines := []*binding.Machine{ofTeam("a", "a1", 5*time.Hour), ofTeam("a", "a2", 4*time.Hour), ofTeam("a", "a3", 3*time.Hour), ofTeam("b", "b1", 0), ofTeam("b", "b2", 0)}
	grants := grantsOf(grant("a", 9), grant("b", 9))
	if got, _ := schedulerOf(grants, shared("1", 1), shared("2", 2), shared("3", 3)).Match(machines); hostsOf(got) != "a1=1 b1=2 a2=3" {
		t.Errorf("with three hosts at once: %s", hostsOf(got))
	}
	s, served := schedulerOf(grants), ""
	for _, name := range []string{"1", "2", "3"} {
		free := shared(name, 1)
		s.Update(free.ForScheduling())
		got, _ := s.Match(machines)
		taken := shared(name, 1, boundTo(got[0].Machine))
		s.Update(taken.ForScheduling())
		served += hostsOf(got) + " "
	}
	if served != "a1=1 b1=2 a2=3 " {
		t.Errorf("with one host at a time: %s", served)
	}

	free := shared("4", 1)
	s.Update(free.ForScheduling())
	lost, _ := s.Match(machines)
	s.ReturnTurn(lost[0])
	if again, _ := s.Match(machines); hostsOf(lost) != "b2=4" || hostsOf(again) != "b2=4" {
		t.Errorf("%s lost a conflict, and then came %s", hostsOf(lost), hostsOf(again))
	}
}

func TestHardwareAndSpread(t *testing.T) {
	sized := func(cpus, gpus string) edit { return labelled(v1alpha1.CPUsLabel, cpus, v1alpha1.GPUsLabel, gpus) }
	fleet := []Facts{claiming("gpu", 1, sized("8", "1")), claiming("big", 2, sized("64", "0")), claiming("young", 4, sized("16", "0")), claiming("old", 3, sized("16", "0"))}
	for minimum, want := range map[binding.Hardware]string{{}: "m=old", {CPUs: 17}: "m=big", {GPUs: 1}: "m=gpu", {GPUs: 1, CPUs: 9}: "4 BelowMinimum"} {
		m := waitingFor("m", 0)
		m.Minimum = minimum
		if got, waits := matchAnew([]*binding.Machine{m}, fleet); !strings.Contains(hostsOf(got)+waits[m.Ref].Message, want) {
			t.Errorf("for at least %+v: got %q and %q, want %q", minimum, hostsOf(got), waits[m.Ref].Message, want)
		}
	}

	racks := []Facts{claiming("nowhere", 0)}
	var pool []*binding.Machine
	for i, name := range []string{"a1", "a2", "a3", "b1", "b2", "c1"} {
		racks = append(racks, claiming(name, int64(i+1), labelled("rack", name[:1])))
		m := ofTeam("ns", fmt.Sprint(i), 0)
		m.SpreadBy, pool = "rack", append(pool, m)
	}
	if got, _ := matchAnew(pool, racks); hostsOf(got) != "0=a1 1=b1 2=c1 3=a2 4=b2 5=a3" {
		t.Errorf("spread as %s", hostsOf(got))
	}
}

func TestAWaitCountsBySelectorFirst(t *testing.T) {
	m := waitingFor("m", 0)
	m.Selector = labels.SelectorFromSet(labels.Set{"typo": "x"})
	if _, waits := matchAnew([]*binding.Machine{m}, []Facts{given(), claiming("free", 1)}); !strings.Contains(waits[m.Ref].Message, ": 2 SelectorMismatch. Compare hostSelector") {
		t.Errorf("got %q", waits[m.Ref].Message)
	}
}

// Each reservation is judged on any view that has those before it.
func TestNoRaceTakesATeamOverItsLimit(t *testing.T) {
	random, full := rand.New(rand.NewPCG(10, 10)), 0
	for range 2000 {
		limit := 1 + random.IntN(3)
		grants, hosts := grantsOf(grant("a", limit)), []*v1alpha1.Host{}
		for i := range 60 {
			if i < 20 && random.IntN(3) == 0 {
				h := shared(fmt.Sprint(i), 0, boundTo(ofTeam("a", fmt.Sprint(random.Int()), 0))).Host
				h.Spec.Binding.Provisional, hosts = true, append(hosts, h)
			}
			if len(hosts) == 0 {
				continue
			}
			at := random.IntN(len(hosts))
			view := hosts[:at+1+random.IntN(len(hosts)-at)]
			switch b := hosts[at].Spec.Binding; {
			case !b.Provisional:
			case scheduling.Confirm(grants, hosts[at], view) == binding.Confirmed:
				b.Provisional = false
			case scheduling.Confirm(grants, hosts[at], view) == binding.Denied:
				hosts = slices.Delete(hosts, at, at+1)
			}
		}
		confirmed := len(slices.DeleteFunc(hosts, func(h *v1alpha1.Host) bool { return h.Spec.Binding.Provisional }))
		if confirmed > limit {
			t.Fatalf("%d reservations stand under a limit of %d", confirmed, limit)
		} else if confirmed == limit {
			full++
		}
	}
	if full < 1500 {
		t.Errorf("only %d of 2000 races filled the grant", full)
	}
}

func TestTheLifeOfATeamsMachine(t *testing.T) {
	team := func(f *Facts) {
		f.Host.Spec.Binding.Machine.Namespace, f.Machine.Ref.Namespace = "a", "a"
		f.Agent.Claim = &lease.Claim{RecordsTenant: true}
	}
	provisional := func(c binding.Confirmation) edit {
		return func(f *Facts) { f.Host.Spec.Binding.Provisional, f.Confirmation = true, c }
	}
	allowed := func(f *Facts) { f.Host.Spec.Binding.InPlaceAfter = &v1alpha1.Tenant{Namespace: "b"} }
	madeAnew := func(f *Facts) {
		f.OtherMachines, f.Machine, f.Host.Spec.Binding = []*binding.Machine{f.Machine}, nil, nil
	}
	staged := func(f *Facts) {
		f.Machine.ProviderID, f.Agent.Report.State, f.Agent.Report.Staged = "", lease.Provisioning, true
	}
	ungranted := func(f *Facts) { f.NotGranted, f.Machine.HasAddresses, f.Machine.Finalized = true, false, false }
	for name, tc := range map[string]struct {
		facts Facts
		want  string
	}{
		"without a grant it gets no finalizer":     {given(team, unstarted, uncommitted, ungranted, noHost), "NotGranted"},
		"a grant's removal takes nothing":          {given(team, func(f *Facts) { f.NotGranted = true }), ""},
		"no commit to a provisional reservation":   {given(team, reserved, uncommitted, provisional(binding.Undecided)), ""},
		"nor does a forged commit confirm it":      {given(team, reserved, provisional(binding.Denied)), "Free"},
		"one within the limit is confirmed":        {given(team, reserved, uncommitted, provisional(binding.Confirmed)), "Reserved"},
		"a new host is provisioned in place":       {given(team, unstarted), "provision"},
		"another's is not, if the image is gone":   {given(team, unstarted, after("b")), "Fail InvalidConfiguration"},
		"unless the grants allowed it":             {given(team, unstarted, after("b"), allowed), "provision"},
		"from that very namespace":                 {given(team, unstarted, after("c"), allowed), "Fail InvalidConfiguration"},
		"an image takes it from anybody":           {given(team, unstarted, after("b"), withImage), "reinstall"},
		"one that is gone is not written":          {given(team, staged), "Fail InvalidConfiguration"},
		"no order once it holds a BMC's password":  {given(team, unstarted, func(f *Facts) { f.Agent.Claim.HoldsBMCPasswords = true }), "Provisioning"},
		"a Host made anew gets its binding back":   {given(team, after("a"), madeAnew), "Bound"},
		"but not from a copy in another namespace": {given(team, after("b"), madeAnew), ""},
		"its Node learns where the host stands":    {given(team, labelled("topology.kubernetes.io/zone", "z")), "LabelNode"},
		"and no other label":                       {given(team, labelled("rack", "r")), ""},
	} {
		if got := brief(next(tc.facts)); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
	before := func(f *Facts) {
		f.Host.Spec.LastKnown = &v1alpha1.LastKnown{LastTenant: &v1alpha1.Tenant{Namespace: "b"}}
	}
	for want, f := range map[string]Facts{"a": shared("h", 1, after("a")), "b": shared("h", 1, after("a"), before)} {
		if got := status.LastKnown(f.ForStatus()).LastTenant; got == nil || got.Namespace != want {
			t.Errorf("a free Host remembers %+v, want %q", got, want)
		}
	}
	for want, edits := range map[string][]edit{"c": {after("c"), before}, "a": nil, binding.UnknownTenant: {before, allowed}} {
		if step := next(given(append([]edit{team, releasing, noMachine, noNode, cleaned}, edits...)...)); step.Tenant == nil || step.Tenant.Namespace != want {
			t.Errorf("the freed Host remembers %+v, want %q", step.Tenant, want)
		}
	}
}
