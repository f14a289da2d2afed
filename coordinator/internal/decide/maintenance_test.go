package decide

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/status"
	"github.com/hostlease/hostlease/lease"
)

func maintained(f *Facts) {
	f.Host.Spec.Maintenance = &v1alpha1.Maintenance{Reason: "DIMM"}
	f.Agent.Report.Verbs = lease.Verbs()
}

func healthChecks(c binding.HealthChecks) edit { return func(f *Facts) { f.Machine.HealthChecks = c } }

func onHold(f *Facts) { f.Machine.HealthChecks, f.Node.InMaintenance = binding.ChecksHeld, true }
func vacated(f *Facts) {
	onHold(f)
	f.Node.Cordoned, f.Drain = true, binding.Drain{Done: true, Maintenance: true}
}
func settled(f *Facts) { f.Settled = true }

func shuttingDown(f *Facts) { f.Agent.Report.BMC.Power = lease.PowerOffOrdered }

func shutdownAsked(ago time.Duration) edit {
	return func(f *Facts) { requested(ago)(f); f.Host.Spec.Request.Action = v1alpha1.ActionShutdown }
}

func resumedAgo(ago time.Duration) edit {
	return func(f *Facts) {
		f.Host.Status.Conditions = []metav1.Condition{{Type: string(v1alpha1.InMaintenance), Status: metav1.ConditionFalse, LastTransitionTime: metav1.NewTime(now.Add(-ago))}}
	}
}

func TestMaintenance(t *testing.T) {
	var (
		shutdown  = shutdownAsked(0)
		on, off   = withFencer, func(f *Facts) { withFencer(f); readsOff(f) }
		free      = func(f *Facts) { unstarted(f); f.Host.Spec.Binding, f.Host.Finalizers, f.Machine = nil, nil, nil }
		oldAgent  = func(f *Facts) { f.Agent.Report.Verbs = nil }
		inUse     = func(f *Facts) { f.Agent.Report.State = lease.InUse }
		working   = func(f *Facts) { f.Agent.Report.State = lease.Provisioning }
		halfRun   = func(f *Facts) { f.Agent.Report.State = lease.ProvisioningFailed }
		cordoned  = func(f *Facts) { f.Node.Cordoned = true } // as at the start of somebody's drain
		unhealthy = func(f *Facts) { f.Remediation = &binding.RemediationRequest{ID: "uid", Tries: 1, Timeout: time.Minute} }
		cycling   = func(f *Facts) {
			f.Host.Spec.Remediation = &v1alpha1.Remediation{Source: "uid", BindingID: "b", ID: "try", Try: 1, Step: v1alpha1.RemediationPoweringOff, Since: metav1.NewTime(now)}
		}
	)
	for name, tc := range map[string]struct {
		facts Facts
		step  string
		shows v1alpha1.Reason
	}{
		"the Machine is held first":             {given(maintained), "HoldMachine", "HoldingHealthChecks"},
		"on a fresh Host":                       {given(maintained, cached(binding.HostObject)), "Read", "HoldingHealthChecks"},
		"no drain until that takes effect":      {given(maintained, healthChecks(binding.ChecksPausing)), "", "HoldingHealthChecks"},
		"a hold that came late is placed again": {given(maintained, healthChecks(binding.ChecksHeldLate)), "HoldMachine", "HoldingHealthChecks"},
		"and is released like any other":        {given(healthChecks(binding.ChecksHeldLate), settled), "ReleaseMachine", "Resuming"},
		"a user's hold will do":                 {given(maintained, healthChecks(binding.ChecksHeldByAnother)), "HoldNode", "Draining"},
		"then the drain":                        {given(maintained, onHold), "DrainNode", "Draining"},
		"a dead host is drained too":            {given(maintained, onHold, silent, deadNode), "DrainNode", "Draining"},
		"and then nothing":                      {given(maintained, vacated), "", "Drained"},
		"a free host is ready at once":          {given(free, maintained), "", "Drained"},
		"another binding's Node stays":          {given(maintained, onHold, foreignNode), "", "Draining"},
		"a failed Machine is held too":          {given(maintained, failedMachine), "HoldMachine", "HoldingHealthChecks"},
		"and stays so":                          {given(maintained, vacated, failedMachine), "", "Drained"},
		"but not after the maintenance":         {given(healthChecks(binding.ChecksHeld), failedMachine, noNode), "ReleaseMachine", ""},
		"a deletion goes on":                    {given(maintained, onHold, deleted, drained), "Releasing", "HostBusy"},
		"a prune takes no silent host":          {given(maintained, vacated, silent, deadNode, off, hostDeleted), "SetDeletionMode", "Off"},
		"nor one that is on its way back":       {given(onHold, silent, deadNode, off, hostDeleted), "SetDeletionMode", "Resuming"},

		"no shutdown before the drain":      {given(maintained, onHold, shutdown), "DrainNode", "Draining"},
		"nor with the Node out of sight":    {given(maintained, vacated, clusterDown, shutdown), "", "ClusterUnreachable"},
		"nor during a bootstrap":            {given(maintained, vacated, working, noNode, shutdown), "", "HostBusy"},
		"nor with no Node to drain":         {given(maintained, onHold, noNode, shutdown), "", "Draining"},
		"nor after a bootstrap that failed": {given(maintained, onHold, noNode, failedMachine, halfRun, shutdown), "", "Draining"},
		"nor after a cleaning that failed":  {given(free, maintained, cleaningFailed(false), shutdown), "", "Draining"},
		"unless that stopped all Pods":      {given(free, maintained, cleaningFailed(true), shutdown), "shutdown", "Drained"},
		"a silent host may run Pods too":    {given(maintained, onHold, noNode, silent), "", "Draining"},
		"one that is off runs none":         {given(maintained, onHold, noNode, silent, off), "", "Off"},
		"Pods outlive their kubelet":        {given(free, maintained, inUse, bareNode, deadNode, shutdown), "ShutdownRefused", "UnmanagedNode"},
		"nor under somebody else's Node":    {given(free, maintained, bareNode, shutdown), "ShutdownRefused", "UnmanagedNode"},
		"nor under one that is not seen":    {given(free, maintained, inUse, shutdown), "ShutdownRefused", "UnmanagedNode"},
		"nor under one that is cordoned":    {given(free, maintained, bareNode, cordoned, shutdown), "ShutdownRefused", "UnmanagedNode"},
		"but after it":                      {given(maintained, vacated, shutdown), "shutdown", "Drained"},
		"never through a fencer":            {given(maintained, vacated, on, shutdown), "shutdown", "Drained"},
		"a restored request has lapsed":     {given(maintained, vacated, shutdownAsked(time.Hour)), "ShutdownExpired", "Drained"},
		"a resume takes it back":            {given(vacated, shutdown), "ShutdownRefused", "Resuming"},
		"a released agent is not sent it":   {given(maintained, oldAgent, vacated, shutdown), "ShutdownRefused", "Drained"},
		"it waits for no dead host":         {given(maintained, vacated, silent, on, shutdown), "ShutdownRefused", "Drained"},
		"a host that is off needs none":     {given(maintained, vacated, silent, off, shutdown), "ShutdownDone", "Off"},
		"the agent's word is not Off":       {given(maintained, vacated, shuttingDown), "", "ShuttingDown"},
		"no remediation starts":             {given(maintained, vacated, silent, deadNode, on, unhealthy), "", "Drained"},
		"one under way ends":                {given(maintained, vacated, silent, deadNode, on, unhealthy, cycling), "SetRemediation", "Drained"},
		"a deletion cuts no power":          {given(maintained, onHold, silent, deadNode, on, releasing), "HostSilent", "HostBusy"},
		"the holds wait for the Node":       {given(onHold, settled, deadNode), "", "Resuming"},
		"and for the agent":                 {given(onHold, settled, silent), "", "Resuming"},
		"and outlast a shutdown":            {given(onHold, settled, shuttingDown), "", "Resuming"},
		"and a moment more":                 {given(onHold), "", "Resuming"},
		"no remediation during the boot":    {given(onHold, silent, deadNode, on, unhealthy), "", "Resuming"},
		"nor for the outage that is over":   {given(onHold, settled, unhealthy), "Recovered", "Resuming"},
		"the Node is released first":        {given(onHold, settled), "ReleaseNode", "Resuming"},
		"and then the Machine":              {given(healthChecks(binding.ChecksHeld), settled), "ReleaseMachine", "Resuming"},
		"but not from a user's hold":        {given(healthChecks(binding.ChecksHeldByAnother), settled), "", ""},
		"a slow boot is waited for":         {given(onHold, silent, deadNode, resumedAgo(59*time.Minute)), "", "Resuming"},
		"but not for ever":                  {given(onHold, silent, deadNode, resumedAgo(time.Hour)), "ReleaseNode", "Resuming"},
	} {
		step := next(tc.facts)
		var shows v1alpha1.Reason
		if c := meta.FindStatusCondition(hostStatus(tc.facts, step.Wait).Conditions, string(v1alpha1.InMaintenance)); c != nil {
			shows = v1alpha1.Reason(c.Reason)
		}
		if got := briefPower(step); got != tc.step || shows != tc.shows {
			t.Errorf("%s: got %q and %q, want %q and %q", name, got, shows, tc.step, tc.shows)
		}
	}
}

func TestADrainCountsOnlyForItsOwnPurpose(t *testing.T) {
	for name, tc := range map[string]struct {
		facts    Facts
		outdated bool
	}{
		"during the maintenance": {given(maintained, vacated), false},
		"after it":               {given(vacated), true},
		"for a deletion":         {given(maintained, vacated, deleted), true},
		"once uncordoned":        {given(maintained, vacated, func(f *Facts) { f.Node.Cordoned = false }), true},
		"a deletion's own":       {given(maintained, deleted, drained), false},
	} {
		if got := tc.facts.DrainOutdated(); got != tc.outdated {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestAHostInMaintenanceSaysWhyItIsUnavailable(t *testing.T) {
	f := given(unstarted, noMachine, maintained, func(f *Facts) { f.Host.Spec.Binding, f.Host.Spec.Maintenance.Reason = nil, "100% \x1b[2Jbroken" })
	s := hostStatus(f, nil)
	c := meta.FindStatusCondition(s.Conditions, string(v1alpha1.Available))
	if s.Phase != v1alpha1.PhaseMaintenance || c.Status != metav1.ConditionFalse || !strings.Contains(c.Message, "100% ") || strings.Contains(c.Message, "\x1b") {
		t.Errorf("got %s and %+v", s.Phase, c)
	}
}

func TestAMaintainedMachineOutlastsAMissingHost(t *testing.T) {
	f := given(onHold, noHost, silent, deadNode, lost)
	step := next(f)
	if step.Failure != nil || step.Wait == nil || !strings.Contains(step.Wait.Message, f.Machine.DeleteCommand()) {
		t.Errorf("got the failure %+v and the wait %+v", step.Failure, step.Wait)
	}
}

// OpenShift's condition Drained never goes, and tells its own controllers to skip the drain.
func TestAMaintenanceDoesNotMarkTheMachineAsDrained(t *testing.T) {
	f := given(maintained, vacated)
	if s, _ := status.OfMachine(f.ForStatus(), binding.Step{}); s.Drained {
		t.Error("it does")
	}
}
