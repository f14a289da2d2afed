package decide

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

const serverUUID = "7f3a91c2-5be0-4d16-a8c4-02d95e6b71f3"

func withFencer(f *Facts) {
	server := lease.Server{UUID: serverUUID}
	if f.Host.Status.Identity.UUID = serverUUID; f.Agent.Report != nil {
		f.Agent.Report.Server = server
	}
	f.Fencers = []binding.Fencer{{
		Name: "f", Allowed: true, Agent: lease.Agent{Report: &lease.Report{Fencer: &lease.Fencer{Instance: "i"}}},
		Target: &lease.Target{Host: "h", State: lease.BMCReady, Server: server, Power: lease.PowerIsOn},
	}}
}

func impostor(f *Facts)        { f.Fencers[0].Allowed = false }
func fencerGone(f *Facts)      { f.Fencers = nil }
func fencerRestarted(f *Facts) { f.Fencers[0].Agent.Report.Fencer.Instance = "another" }
func readsOff(f *Facts)        { f.Fencers[0].Target.Power = lease.PowerIsOff }

func attempt(cause string, ago time.Duration) v1alpha1.Attempt {
	at := metav1.NewTime(now.Add(-ago))
	return v1alpha1.Attempt{ID: "a", Fencer: "f", Instance: "i", Action: v1alpha1.ActionPowerOff, Cause: cause, StartedAt: at, EndedAt: at}
}

func opened(cause string, ago time.Duration) edit {
	return func(f *Facts) { f.Host.Spec.Fencing = &v1alpha1.Fencing{Open: []v1alpha1.Attempt{attempt(cause, ago)}} }
}

func ended(cause string, state v1alpha1.RequestState, ago time.Duration) edit {
	return func(f *Facts) {
		a := attempt(cause, ago)
		a.State = state
		f.Host.Spec.Fencing = &v1alpha1.Fencing{Last: &a}
	}
}

func fencerSays(o lease.Outcome) edit {
	return func(f *Facts) { f.Fencers[0].Target.Attempt = lease.RequestResult{ID: "a", Outcome: o} }
}

func briefPower(s binding.Step) string {
	switch {
	case s.Action == binding.OrderFencer:
		return string(verbOf(s))
	case s.Action == binding.SetFencing && s.Event != nil:
		return s.Event.Reason
	case s.Action == binding.SetFencing && s.Fencing != nil && len(s.Fencing.Open) > 0:
		return "Open " + string(s.Fencing.Open[len(s.Fencing.Open)-1].Action)
	case s.Remediation != nil:
		return string(s.Remediation.Step)
	}
	return brief(s)
}

func TestFencingADeletion(t *testing.T) {
	const release, done = "release/b", v1alpha1.RequestDone
	writesImage := func(f *Facts) { f.Machine.Image, f.Machine.ProviderID = &binding.Image{}, "" }
	reboots := func(f *Facts) { f.Host.Status.Cleaning.Reboot = true }
	hooked := func(f *Facts) { f.Machine.HasHooks = true }
	undeleted := func(f *Facts) { f.Machine.Deleting = false }
	tainted := func(f *Facts) { f.Node.OutOfService = binding.TaintedByUs }
	back := func(f *Facts) { f.Agent = given(withFencer).Agent }
	for name, tc := range map[string]struct {
		edits []edit
		want  string
	}{
		"it is recorded first":                   {nil, "Open PowerOff"},
		"not on a cache's word":                  {[]edit{cached(binding.NodeObject)}, "Read"},
		"silence alone is no order":              {[]edit{undeleted}, ""},
		"nor is an uninstall":                    {[]edit{undeleted, ownerDeleting, func(f *Facts) { f.MachinesUninstalling = true }}, "HostSilent"},
		"a brief absence is waited out":          {[]edit{func(f *Facts) { f.BrieflyAway = true }}, "DrainNode"},
		"a live kubelet is spared":               {[]edit{func(f *Facts) { f.Node.Heartbeat = true }}, "DrainNode"},
		"so is a host that a hook guards":        {[]edit{hooked}, "DrainNode"},
		"and one that may be writing its disk":   {[]edit{writesImage}, "DrainNode"},
		"until its time is up":                   {[]edit{writesImage, lost}, "Open PowerOff"},
		"or its reinstall has hung":              {[]edit{writesImage, reinstallHung}, "Open PowerOff"},
		"and one that reboots when cleaned":      {[]edit{releasing, reboots}, "HostSilent"},
		"another server's BMC is not used":       {[]edit{func(f *Facts) { f.Fencers[0].Target.Server.UUID = "1" }}, "DrainNode"},
		"an old word for off is asked for again": {[]edit{readsOff, func(f *Facts) { f.Node.Ready = true }}, "Open PowerOff"},
		"but not under a hook":                   {[]edit{readsOff, hooked}, "DrainNode"},
		"unless an operator turned it off":       {[]edit{readsOff, hooked, ended("request/r", done, 0)}, "Open PowerOff"},

		"a Host that waits is fenced as any other": {[]edit{held}, "Open PowerOff"},
		"but not for its own deletion":             {[]edit{undeleted, hostDeleted}, ""},
		"whose end a reading of off brings on":     {[]edit{undeleted, hostDeleted, readsOff}, "TaintNode"},
		"with no wait for the clock":               {[]edit{undeleted, hostDeleted, readsOff, tainted}, "Fail HostDeleted"},
		"unless it was heard before":               {[]edit{undeleted, held, readsOff}, ""},
		"an agent that is no fencer is not asked":  {[]edit{impostor}, "DrainNode"},
		"nor believed":                             {[]edit{impostor, undeleted, hostDeleted, readsOff}, ""},
		"nor sent an order that was recorded":      {[]edit{impostor, opened(release, 0)}, "withdraw"},
		"nor is its answer a confirmation":         {[]edit{impostor, opened(release, 0), fencerSays(lease.Done), readsOff}, "FencerUnconfirmed"},

		"the order follows":                  {[]edit{opened(release, 0)}, "fenceOff"},
		"it waits for the fencer's slot":     {[]edit{opened(release, 0), func(f *Facts) { f.Fencers[0].Agent.FencerOrder = lease.WithdrawOrder{} }}, "DrainNode"},
		"a later process only answers":       {[]edit{opened(release, 0), fencerRestarted}, "withdraw"},
		"so does one that comes late":        {[]edit{opened(release, time.Hour)}, "withdraw"},
		"or after the host's return":         {[]edit{opened(release, 0), back}, "withdraw"},
		"the clock waits for the answer":     {[]edit{opened(release, 0), fencerSays(lease.Running), releasing, lost}, "FencingOpen"},
		"but not for a fencer that is gone":  {[]edit{opened(release, 0), fencerGone, releasing, lost}, "RemoveNode"},
		"the answer closes it":               {[]edit{opened(release, 0), fencerSays(lease.Done), readsOff}, "FencerConfirmed"},
		"once the dead host's lease is gone": {[]edit{opened(release, 0), fencerSays(lease.Done), readsOff, back}, "EvictAgent"},

		"then the taint":                    {[]edit{ended(release, done, 0), readsOff}, "TaintNode"},
		"not for another cause's":           {[]edit{ended("release/old", done, 0), readsOff}, "Open PowerOff"},
		"nor for an old one":                {[]edit{ended(release, done, time.Hour), readsOff}, "Open PowerOff"},
		"nor if the host is on again":       {[]edit{ended(release, done, 0)}, "DrainNode"},
		"nor unconfirmed":                   {[]edit{ended(release, v1alpha1.RequestUnconfirmed, 0), readsOff}, "DrainNode"},
		"the taint gets time to move Pods":  {[]edit{ended(release, done, 0), readsOff, tainted, stateful}, "Draining"},
		"and then the deletion goes on":     {[]edit{ended(release, done, time.Minute), readsOff, tainted, stateful}, "Releasing"},
		"a failure is tried again":          {[]edit{ended(release, v1alpha1.RequestFailed, time.Minute)}, "Open PowerOff"},
		"a host that is back is not fenced": {[]edit{ended(release, done, 0), readsOff, back}, "SetFencing"},
	} {
		f := given(append([]edit{withFencer, deleted, silent, deadNode}, tc.edits...)...)
		if got := briefPower(next(f)); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestAnAnnouncedRebootIsSpared(t *testing.T) {
	f := given(withFencer, releasing, deadNode)
	f.Agent.Report.State = lease.Deprovisioning
	for _, tc := range []struct {
		announced bool
		want      string
	}{{false, "Open PowerOff"}, {true, "HostSilent"}, {false, "Open PowerOff"}} {
		f.Agent.Report.Cleaning.Reboot = tc.announced
		f.Host.Status = hostStatus(f, nil)
		gone := f
		silent(&gone)
		if got := briefPower(next(gone)); got != tc.want {
			t.Errorf("announced %t: got %q, want %q", tc.announced, got, tc.want)
		}
	}
}

func reinstallHung(f *Facts) { f.ReinstallHung = true }

func TestOnlyAHungReinstallIsPoweredOff(t *testing.T) {
	powerOff := func(f *Facts) { f.Host.Spec.Request.Action = v1alpha1.ActionPowerOff }
	for name, tc := range map[string]struct {
		edits []edit
		want  string
	}{
		"not while it may be writing":     {[]edit{silent}, "PowerOffRefused"},
		"nor while its agent is at work":  {nil, "PowerOffRefused"},
		"but once it has hung in silence": {[]edit{silent, reinstallHung}, "Open PowerOff"},
		"or with its agent connected":     {[]edit{reinstallHung}, "Open PowerOff"},
	} {
		f := given(append([]edit{unstarted, withImage, withFencer, requested(0), powerOff}, tc.edits...)...)
		if got := briefPower(next(f)); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
	if got := briefPower(next(given(unstarted, withImage, withFencer, silent, reinstallHung))); got != "Provisioning" {
		t.Errorf("a timeout is no order, but led to %q", got)
	}
}

func remedyAt(step v1alpha1.RemediationStep, try int32, ago time.Duration) edit {
	return func(f *Facts) {
		f.Host.Spec.Remediation = &v1alpha1.Remediation{Source: "s", BindingID: "b", Try: try, ID: "r", Step: step, Since: metav1.NewTime(now.Add(-ago))}
		f.Host.Spec.Remediation.Node = "Ready since " + now.Add(-time.Hour).Format(time.RFC3339)
	}
}

func unhealthy(f *Facts) {
	f.Remediation = &binding.RemediationRequest{ID: "s", Tries: 2, Timeout: 5 * time.Minute}
}

func TestRemediation(t *testing.T) {
	const restarting, off, on, waiting = v1alpha1.RemediationRestarting, v1alpha1.RemediationPoweringOff, v1alpha1.RemediationPoweringOn, v1alpha1.RemediationWaiting
	ownBMC := func(f *Facts) { f.Agent.Report.BMC.State = lease.BMCReady }
	withdrawn := func(f *Facts) { f.Remediation = nil }
	ready := func(since time.Duration) edit {
		return func(f *Facts) { f.Node.Ready, f.Node.ReadySince = true, now.Add(-since) }
	}
	old := func(f *Facts) { f.Remediation.Old = true }
	annotation := func(f *Facts) { f.Remediation.Annotation = true }
	startFailed := func(ago time.Duration) edit {
		return func(f *Facts) {
			ended("r", v1alpha1.RequestFailed, ago)(f)
			f.Host.Spec.Fencing.Last.Action = v1alpha1.ActionPowerOn
		}
	}
	taint := func(t binding.Taint) edit { return func(f *Facts) { f.Node.OutOfService = t } }
	for name, tc := range map[string]struct {
		edits []edit
		want  string
	}{
		"a live agent goes first":                {[]edit{ownBMC}, "Restarting"},
		"unless it has no BMC":                   {nil, "PoweringOff"},
		"it gets the order":                      {[]edit{ownBMC, remedyAt(restarting, 1, 0)}, "powerCycle"},
		"not on a cache's word":                  {[]edit{ownBMC, remedyAt(restarting, 1, 0), cached(binding.RemediationObject)}, "Read"},
		"a fencer follows its refusal":           {[]edit{ownBMC, remedyAt(restarting, 1, 0), answered(lease.Refused)}, "PoweringOff"},
		"and its death":                          {[]edit{remedyAt(restarting, 1, 0), silent}, "PoweringOff"},
		"but not its restart":                    {[]edit{remedyAt(waiting, 1, 0), silent}, ""},
		"the fencer is asked":                    {[]edit{remedyAt(off, 1, 0), silent}, "Open PowerOff"},
		"not for a Node that has come back":      {[]edit{remedyAt(off, 1, time.Minute), silent, ready(0)}, "Recovered"},
		"nor once the request is gone":           {[]edit{remedyAt(off, 1, 0), silent, withdrawn}, "SetRemediation"},
		"a host that may be off is turned on":    {[]edit{remedyAt(off, 1, 0), silent, withdrawn, ended("r", v1alpha1.RequestUnconfirmed, 0)}, "PoweringOn"},
		"with no request too":                    {[]edit{remedyAt(on, 1, 0), silent, withdrawn, readsOff}, "Open PowerOn"},
		"but not for a deleted Machine":          {[]edit{remedyAt(on, 1, 0), silent, deleted, fencerGone}, "SetRemediation"},
		"an old Ready is no recovery":            {[]edit{remedyAt(waiting, 1, 0), silent, ready(time.Hour), taint(binding.TaintedByUs)}, ""},
		"a new one is":                           {[]edit{remedyAt(waiting, 1, time.Minute), ready(0)}, "Recovered"},
		"whatever the host's clock says":         {[]edit{remedyAt(waiting, 1, time.Minute), ready(24 * time.Hour)}, "Recovered"},
		"and takes the taint off":                {[]edit{remedyAt(v1alpha1.RemediationRecovered, 1, 0), ready(0), taint(binding.TaintedByUs)}, "UntaintNode"},
		"but not an operator's":                  {[]edit{withdrawn, ready(0), taint(binding.TaintedByAnother)}, ""},
		"a Ready Node is not cycled again":       {[]edit{remedyAt(waiting, 1, time.Hour), ready(2 * time.Hour)}, "Recovered"},
		"nor on a request that is long answered": {[]edit{remedyAt(v1alpha1.RemediationRecovered, 1, time.Hour)}, ""},
		"the next try":                           {[]edit{remedyAt(waiting, 1, time.Hour), silent}, "PoweringOff"},
		"the last":                               {[]edit{remedyAt(waiting, 2, time.Hour), silent}, "GaveUp"},
		"a restored annotation is dropped":       {[]edit{from(binding.Restored), func(f *Facts) { f.Machine.Unhealthy = true }}, "ClearUnhealthy"},

		"an old annotation on a Ready Node is dropped": {[]edit{old, annotation, ready(0)}, "ClearUnhealthy"},
		"no cache shows a request to be gone":          {[]edit{remedyAt(waiting, 1, 0), withdrawn, cached(binding.RemediationObject)}, "Read"},
		"nor an annotation":                            {[]edit{remedyAt(waiting, 1, 0), withdrawn, cached(binding.MachineObject)}, "Read"},
		"but a power-on does not wait for that":        {[]edit{remedyAt(on, 1, 0), silent, withdrawn, readsOff, cached(binding.RemediationObject)}, "Open PowerOn"},
		"a new one counts":                             {[]edit{annotation, ready(0)}, "PoweringOff"},
		"an old request counts for a dead Node":        {[]edit{old}, "PoweringOff"},
		"on no cache's word":                           {[]edit{old, cached(binding.NodeObject)}, "Read"},
		"not for one that is out of sight":             {[]edit{old, noNode}, ""},
		"a cluster's outage is no failed try":          {[]edit{remedyAt(waiting, 1, time.Hour), clusterDown}, ""},
		"nor a relapse":                                {[]edit{remedyAt(v1alpha1.RemediationRecovered, 1, 0), clusterDown}, ""},
		"a host that is off waits for a fencer":        {[]edit{remedyAt(on, 2, time.Hour), silent, fencerGone}, ""},
		"and is started when one is back":              {[]edit{remedyAt(on, 2, time.Hour), silent, readsOff, startFailed(time.Hour)}, "Open PowerOn"},
		"only that one's failure ends the try":         {[]edit{remedyAt(on, 2, time.Hour), silent, readsOff, startFailed(0)}, "GaveUp"},
	} {
		f := given(append([]edit{withFencer, unhealthy, deadNode}, tc.edits...)...)
		if got := briefPower(next(f)); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestAnOldRequestSparesALiveKubelet(t *testing.T) {
	f := given(withFencer, unhealthy, deadNode)
	f.Remediation.Old = true
	f.Node.Heartbeat = f.NeedsHeartbeat() // the loop reads the Lease only then
	if got := briefPower(next(f)); got != "" {
		t.Errorf("got %q for a Node that is only NotReady", got)
	}
}

func TestMessagesNameWhatIsAtStake(t *testing.T) {
	off := given(withFencer, unhealthy, silent, readsOff, remedyAt(v1alpha1.RemediationGaveUp, 2, 0))
	if got := off.ForPower().RemediationStatus().Message; !strings.Contains(got, "host power on") {
		t.Errorf("a host that is left off: %s", got)
	}
	kept := given(cleaningFailed(true), func(f *Facts) { f.Agent.Report.KeptFor = "workers" })
	if got := kept.ForScheduling().Unavailable().Message; !strings.Contains(got, "wipes the data that it keeps for workers") || !strings.Contains(got, "clean h --keep-data") {
		t.Errorf("a failed cleaning that kept data: %s", got)
	}
}

func TestFencingPromisesHoldForAnyFacts(t *testing.T) {
	random, seen := rand.New(rand.NewPCG(8, 8)), map[binding.Action]int{}
	for range 50_000 {
		f := randomFacts(random)
		if f.Host == nil {
			continue
		}
		cause, ago := []string{"release/b", "r"}[random.IntN(2)], time.Duration(random.IntN(3)*random.IntN(8))*time.Minute
		steps := []v1alpha1.RemediationStep{v1alpha1.RemediationPoweringOff, v1alpha1.RemediationFenced, v1alpha1.RemediationPoweringOn}
		withFencer(&f)
		for _, e := range []edit{
			ended(cause, []v1alpha1.RequestState{v1alpha1.RequestDone, v1alpha1.RequestUnconfirmed}[random.IntN(2)], ago), opened(cause, ago),
			readsOff, fencerRestarted, unhealthy, remedyAt(steps[random.IntN(len(steps))], 1, ago), silent,
		} {
			if random.IntN(2) == 0 {
				e(&f)
			}
		}
		step, s, m := next(f), ptr.Deref(f.Host.Spec.Fencing, v1alpha1.Fencing{}), f.Tenant()
		seen[step.Action]++
		if hostStatus(f, step.Wait).Phase == v1alpha1.PhaseOff && f.Fencers[0].Target.Power != lease.PowerIsOff {
			t.Fatalf("the Host is Off, and no BMC said so: %+v", f)
		}
		switch {
		case step.Action == binding.TaintNode && ((s.Last == nil || s.Last.State != v1alpha1.RequestDone) && (!f.HostDeleting() || f.Fencers[0].Target.Power != lease.PowerIsOff) ||
			f.Agent.Report != nil || f.Stale(binding.NodeObject|binding.HostObject)):
			t.Fatalf("a taint with no word from a BMC: %+v", f)
		case verbOf(step) == lease.FenceOff && (len(s.Open) == 0 || f.Stale(binding.HostObject|binding.MachineObject) || f.Fencers[0].Agent.Report.Fencer.Instance != "i"):
			t.Fatalf("a power-off that is not recorded or not fresh: %+v", f)
		case verbOf(step) == lease.FenceOff && (m == nil || !m.Deleting && !m.OwnerDeleting && f.Remediation == nil):
			t.Fatalf("a power-off that nobody asked for: %+v", f)
		case len(s.Open) > 0 && (f.ForScheduling().Unavailable() == nil || f.Stage() == v1alpha1.StageReserved && brief(step) == "Bound"):
			t.Fatalf("a host is reused under an open attempt: %+v", f)
		}
	}
	if seen[binding.TaintNode] == 0 || seen[binding.OrderFencer] == 0 {
		t.Errorf("the facts led only to %v", seen)
	}
}

func TestCleaningAfterAFailedReleaseVouchesForNoFencer(t *testing.T) {
	step := next(given(releasing, cleaned, requested(0), answered(lease.Done), opened("release/b", time.Hour)))
	if step.Action != binding.CloseRequest || step.Fencing == nil || len(step.Fencing.Open) != 1 {
		t.Errorf("got %s with %+v, want the request closed and the attempt open", briefPower(step), step.Fencing)
	}
}

// An older fencer goes by the UUID alone, and the address may be another BMC's by the time that it acts.
func TestWordOfAnotherServersBMCConfirmsNothing(t *testing.T) {
	twin := func(f *Facts) {
		f.Host.Status.Identity.Serial, f.Agent.Report.Server.Serial, f.Fencers[0].Target.Server.Serial = "A", "A", "B"
	}
	step := next(given(withFencer, twin, opened("request/r", 0), fencerSays(lease.Done), readsOff))
	if step.Action != binding.SetFencing || step.Fencing.Last.State != v1alpha1.RequestFailed {
		t.Errorf("got %s, want the attempt closed as Failed", briefPower(step))
	}
}

func TestAHostThatIsOffIsNotAway(t *testing.T) {
	on, off := given(withFencer, silent), given(withFencer, silent, readsOff)
	if !on.ForPower().Away() || off.ForPower().Away() {
		t.Errorf("away while on: %t; while off: %t", on.ForPower().Away(), off.ForPower().Away())
	}
}
