package decide

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/lifecycle"
	"github.com/hostlease/hostlease/coordinator/internal/decide/status"
	"github.com/hostlease/hostlease/lease"
)

func reporting(state lease.State, message string) edit {
	return func(f *Facts) {
		f.Machine.ProviderID, f.Node = "", nil
		f.Agent.Report.State, f.Agent.Report.Message = state, message
	}
}

var (
	bootstrapping   = reporting(lease.Provisioning, "running the bootstrap script")
	bootstrapFailed = reporting(lease.ProvisioningFailed, "the script failed; its output ends:\na secret")
)

func offOrdered(f *Facts) { f.Agent.Report.BMC.Power = lease.PowerOffOrdered }
func imaging(f *Facts)    { f.Machine.Image = &binding.Image{Image: lease.Image{URL: "file:///disk"}} }

// briefly has the Host show what it did before its agent went.
func briefly(f *Facts) {
	f.Host.Status = hostStatus(*f, nil)
	f.Agent.Report, f.BrieflyAway = nil, true
}

func TestWhatABoundHostAndItsMachineShow(t *testing.T) {
	shownBefore := func(f *Facts) { f.Host.Status = hostStatus(*f, nil) }
	for name, tc := range map[string]struct {
		facts Facts
		phase v1alpha1.Phase
		down  v1alpha1.Reason
	}{
		"a running host":                   {given(), v1alpha1.PhaseProvisioned, ""},
		"a failed bootstrap":               {given(bootstrapFailed), v1alpha1.PhaseFailed, ""},
		"a failed Machine":                 {given(failedMachine, silent), v1alpha1.PhaseFailed, ""},
		"its release":                      {given(failedMachine, releasing), v1alpha1.PhaseDeprovisioning, ""},
		"an agent that restarts":           {given(briefly, deadNode), v1alpha1.PhaseProvisioned, ""},
		"a Ready Node with no agent":       {given(silent), v1alpha1.PhaseUnreachable, ""},
		"a dead kubelet with an agent":     {given(deadNode), v1alpha1.PhaseProvisioned, ""},
		"a dead host":                      {given(silent, deadNode), v1alpha1.PhaseUnreachable, v1alpha1.ReasonHostUnreachable},
		"that, to a new coordinator":       {given(silent, deadNode, shownBefore, briefly), v1alpha1.PhaseUnreachable, v1alpha1.ReasonHostUnreachable},
		"that, while etcd is down":         {given(silent, deadNode, shownBefore, etcdDown), v1alpha1.PhaseUnreachable, v1alpha1.ReasonHostUnreachable},
		"a running host with etcd down":    {given(silent, etcdDown), v1alpha1.PhaseProvisioned, ""},
		"an unconfirmed power-off":         {given(offOrdered, briefly), v1alpha1.PhaseUnreachable, v1alpha1.ReasonHostOff},
		"a confirmed one":                  {given(withFencer, readsOff, silent), v1alpha1.PhaseOff, v1alpha1.ReasonHostOff},
		"silence in a bootstrap":           {given(bootstrapping, silent), v1alpha1.PhaseUnreachable, ""},
		"silence while it writes an image": {given(bootstrapping, imaging, silent), v1alpha1.PhaseProvisioning, ""},
		"too much of that":                 {given(bootstrapping, imaging, silent, func(f *Facts) { f.ReinstallHung = true }), v1alpha1.PhaseUnreachable, ""},
	} {
		f := tc.facts
		f.Host.Status = hostStatus(f, nil)
		s, _ := status.OfMachine(f.ForStatus(), binding.Step{})
		var down v1alpha1.Reason
		for _, c := range s.Conditions {
			if c.Type == v1alpha1.HostReachable {
				down = c.Reason
			}
		}
		if f.Host.Status.Phase != tc.phase || down != tc.down {
			t.Errorf("%s: got %s and %q, want %s and %q", name, f.Host.Status.Phase, down, tc.phase, tc.down)
		}
	}
}

func TestStepName(t *testing.T) {
	for want, f := range map[string]Facts{
		"":                                 given(bootstrapFailed),
		"running the bootstrap script":     given(bootstrapping),
		"downloading the image":            given(reporting(lease.Provisioning, "downloading the image, 40%")),
		"writing the image and restarting": given(bootstrapping, imaging, silent),
		"cleaning":                         given(releasing, reporting(lease.Deprovisioning, "cleaning, try 2 of 3; before that, a secret")),
	} {
		if got := status.StepName(&f.Facts); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func minutesAgo(n int) metav1.Time {
	return metav1.NewTime(now.Add(-time.Duration(n) * time.Minute))
}

// thirdTry began 10 minutes ago, and the first failure ended 30 minutes ago.
func thirdTry(f *Facts) {
	f.LostTimeout = 5 * time.Minute
	f.Host.Spec.LastKnown = &v1alpha1.LastKnown{Bootstrap: &v1alpha1.Bootstrap{
		BindingID: "b", StartedAt: minutesAgo(10), Failures: &v1alpha1.Failures{Count: 2, Since: minutesAgo(30)},
	}}
}

func TestHoldingBack(t *testing.T) {
	running := func(started, provisioned int, joined bool) lifecycle.Peer {
		return lifecycle.Peer{Bootstrap: v1alpha1.Bootstrap{StartedAt: minutesAgo(started)}, ProvisionedAt: minutesAgo(provisioned).Time, Joined: joined}
	}
	type peers = []lifecycle.Peer
	var (
		old, between, late = running(90, 80, true), running(20, 15, true), running(20, 5, true)
		released           = lifecycle.Peer{Bootstrap: v1alpha1.Bootstrap{StartedAt: minutesAgo(90), SucceededAt: new(minutesAgo(50))}}
		failing            = lifecycle.Peer{Bootstrap: v1alpha1.Bootstrap{Failures: &v1alpha1.Failures{Count: 1}}}
		young              = func(f *Facts) { f.Host.Spec.LastKnown.Bootstrap.StartedAt = minutesAgo(1) }
		second             = func(f *Facts) { f.Host.Spec.LastKnown.Bootstrap.Failures.Count = 1 }
		adopted            = func(f *Facts) { f.Host.Spec.LastKnown.Bootstrap.BindingID = "earlier" }
	)
	for name, tc := range map[string]struct {
		facts Facts
		peers peers
		count int32
		held  bool
	}{
		"the only host that fails":              {given(thirdTry, bootstrapFailed), peers{old}, 3, true},
		"a success outlasts its Machine":        {given(thirdTry, bootstrapFailed), peers{released}, 3, true},
		"one of two bad hosts":                  {given(thirdTry, bootstrapFailed), peers{failing, between}, 3, true},
		"a bootstrap that hung":                 {given(thirdTry, bootstrapping), peers{old}, 3, true},
		"a Node that never came":                {given(thirdTry, noNode), peers{old}, 3, true},
		"two failures are too few":              {given(thirdTry, second, bootstrapFailed), peers{between}, 2, false},
		"data that never worked":                {given(thirdTry, bootstrapFailed), nil, 3, false},
		"data that gives no host a Node":        {given(thirdTry, noNode), peers{running(20, 15, false)}, 3, false},
		"an outage":                             {given(thirdTry, bootstrapFailed), peers{old, failing}, 3, false},
		"an outage that has just ended":         {given(thirdTry, bootstrapFailed), peers{late}, 3, false},
		"a quick scale-down counts for nothing": {given(thirdTry, young, bootstrapping), peers{old}, 2, false},
		"nor does a Node out of sight":          {given(thirdTry, clusterDown), peers{old}, 2, false},
		"nor an invalid Machine":                {given(thirdTry, bootstrapping, failedMachine), peers{old}, 2, false},
		"nor a binding that ran no data":        {given(thirdTry, adopted, bootstrapFailed), peers{old}, 2, false},
		"a success ends the row":                {given(thirdTry), peers{old}, 0, false},
	} {
		b := tc.facts.BootstrapAt(v1alpha1.StageReleasing, func(string) peers { return tc.peers })
		var got v1alpha1.Failures
		if b.Failures != nil {
			got = *b.Failures
		}
		if got.Count != tc.count || got.HeldBack != tc.held || strings.Contains(got.Cause, "secret") {
			t.Errorf("%s: got %+v, want %d failures, and held back: %t", name, got, tc.count, tc.held)
		}
	}
}

func TestOnlyTheSameDataContinuesARow(t *testing.T) {
	const first = "#!/bin/sh\nkubeadm join --token abcdef.0123456789abcdef"
	data := func(text string) edit { return func(f *Facts) { f.Machine.Bootstrap.Data = []byte(text) } }
	start := func(f Facts) *v1alpha1.Bootstrap { return f.BootstrapAt(v1alpha1.StageBound, nil) }
	last := start(given(reserved, data(first)))
	last.Failures = &v1alpha1.Failures{Count: 2}
	for name, tc := range map[string]struct {
		change edit
		same   bool
	}{
		"another token":    {data("#!/bin/sh\nkubeadm join --token zyxwvu.fedcba9876543210"), true},
		"an edited Secret": {data(first + " --v=5"), false},
		"an image":         {imaging, false},
		"another version":  {func(f *Facts) { f.Machine.KubernetesVersion = "v2" }, false},
		"another team":     {func(f *Facts) { f.Machine.Ref.Namespace = "team" }, false},
	} {
		f := given(reserved, data(first), tc.change, func(f *Facts) { f.Host.Spec.LastKnown = &v1alpha1.LastKnown{Bootstrap: last} })
		if b := start(f); (b.Digest == last.Digest) != tc.same || (b.Failures != nil) != tc.same {
			t.Errorf("%s: got %+v after %+v", name, b, last)
		}
	}
}

func TestAHostThatIsHeldBack(t *testing.T) {
	const cause = "the script failed"
	f := claiming("h", 1, func(f *Facts) {
		failures := &v1alpha1.Failures{Count: 3, Cause: cause, HeldBack: true}
		f.Host.Spec.LastKnown = &v1alpha1.LastKnown{Offer: f.ForScheduling().Offer(), Bootstrap: &v1alpha1.Bootstrap{Failures: failures}}
		f.Agent.Report.KeptFor = "pool"
	})
	s := hostStatus(f, nil)
	if c := meta.FindStatusCondition(s.Conditions, string(v1alpha1.Available)); s.Phase != v1alpha1.PhaseQuarantined || !strings.Contains(c.Message, cause) || !strings.Contains(c.Message, "--keep-data") {
		t.Errorf("the Host is %s, and says %+v", s.Phase, c)
	}
	m := waitingFor("m", 0)
	m.Pool = binding.PoolOf("pool", "ns")
	if wins, waits := matchAnew([]*binding.Machine{m}, []Facts{f}); len(wins) > 0 || !strings.Contains(waits[m.Ref].Message, "1 RepeatedFailures") || strings.Contains(waits[m.Ref].Message, cause) {
		t.Errorf("got %v, and the reason %q", wins, waits[m.Ref].Message)
	}
	if f.Agent = (lease.Agent{}); f.ForScheduling().Offer() != nil {
		t.Error("once it is off, it would be woken")
	}
}

func TestACauseEndsBeforeAnyKindOfOutput(t *testing.T) {
	f := given(thirdTry, reporting(lease.ProvisioningFailed, "cloud-init ended early; /var/log/cloud-init-output.log ends:\na secret"))
	if got := f.BootstrapAt(v1alpha1.StageReleasing, func(string) []lifecycle.Peer { return nil }).Failures.Cause; got != "cloud-init ended early" {
		t.Errorf("the cause is %q", got)
	}
}
