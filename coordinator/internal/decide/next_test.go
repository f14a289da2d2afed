package decide

import (
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/status"
	"github.com/hostlease/hostlease/lease"
)

const allFresh = binding.HostScope | binding.MachineScope | binding.NodeObject | binding.NodePods | binding.RemediationObject | binding.MachineObject | binding.HostObject

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

type edit func(*Facts)

// given starts from a freshly read host that runs its Machine's Ready Node.
func given(edits ...edit) Facts {
	ref := v1alpha1.MachineReference{Kind: v1alpha1.OpenShiftMachine, Name: "m", ID: "id"}
	var f Facts
	f.Now, f.Key, f.Fresh = now, types.NamespacedName{Namespace: "ns", Name: "h"}, allFresh
	f.Host = &v1alpha1.Host{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "h", Finalizers: []string{v1alpha1.HostFinalizer}},
		Spec:       v1alpha1.HostSpec{JournalID: "j", Binding: &v1alpha1.Binding{ID: "b", Stage: v1alpha1.StageBound, Machine: ref}},
	}
	f.Machine = &binding.Machine{
		Ref: binding.MachineOf(f.Host), Host: "h", BindingID: "b", ProviderID: binding.ProviderID("h", "b", nil), Finalized: true, HasAddresses: true,
		Requirements: binding.Requirements{Selector: labels.Everything()}, Bootstrap: binding.Bootstrap{Format: lease.Script, Data: []byte("#!")},
	}
	f.Agent = lease.Agent{Report: &lease.Report{Journal: "j", State: lease.Provisioned, Binding: "b"}}
	f.Node = &binding.Node{Name: "h", ProviderID: binding.ProviderID("h", "b", nil), Ready: true}
	for _, e := range edits {
		e(&f)
	}
	return f
}

func cached(s binding.Source) edit { return func(f *Facts) { f.Fresh &^= s } }
func reserved(f *Facts)            { f.Host.Spec.Binding.Stage = v1alpha1.StageReserved; unstarted(f) }
func releasing(f *Facts)           { f.Host.Spec.Binding.Stage = v1alpha1.StageReleasing; deleted(f) }
func uncommitted(f *Facts)         { f.Machine.Host, f.Machine.BindingID = "", "" }
func elsewhere(f *Facts)           { f.Machine.Host, f.Machine.BindingID = "other", "c" }
func deleted(f *Facts)             { f.Machine.Deleting = true }
func hostDeleted(f *Facts)         { f.Host.DeletionTimestamp = &metav1.Time{Time: now} }
func failedMachine(f *Facts)       { f.Machine.Failure = &binding.Condition{Type: v1alpha1.Provisioned} }
func noMachine(f *Facts)           { f.Machine = nil }
func noHost(f *Facts)              { f.Host = nil }
func noNode(f *Facts)              { f.Node = nil }
func bareNode(f *Facts)            { f.Node = &binding.Node{Name: "h", Ready: true} }
func foreignNode(f *Facts) {
	f.Node = &binding.Node{Name: "h", ProviderID: binding.ProviderID("h", "next", nil)}
}
func deadNode(f *Facts)     { f.Node.Ready = false }
func silent(f *Facts)       { f.Agent.Report = nil }
func lost(f *Facts)         { f.Lost = true }
func stateful(f *Facts)     { f.Stateful = "volume v" }
func otherJournal(f *Facts) { f.Agent.Report.Journal = "another" }
func etcdDown(f *Facts)     { f.Etcd = errors.New("down") }

func deletionIn(mode v1alpha1.DeletionMode) edit {
	return func(f *Facts) {
		hostDeleted(f)
		f.Host.Spec.Deletion = &v1alpha1.Deletion{Mode: mode, HostUID: f.Host.UID}
	}
}

var held, retired, forced = deletionIn(v1alpha1.DeletionWait), deletionIn(v1alpha1.DeletionRetire), deletionIn(v1alpha1.DeletionForce)

func heard(f *Facts) { f.Heard = true }

func drained(f *Facts) { f.Drain.Done = true }
func blocked(f *Facts) { f.Agent.Report.Blocked = "the disk is full" }

func ownerDeleting(f *Facts) { f.Machine.OwnerDeleting = true }
func moved(f *Facts)         { f.Host.Annotations = map[string]string{binding.MovedAnnotation: ""} }
func clusterDown(f *Facts)   { f.Node, f.NodesDown = nil, errors.New("down") }
func waived(f *Facts)        { f.NodesWaived = true }

func linked(f *Facts) { f.Machine.LinkedNode = &corev1.ObjectReference{Name: "h"} }

func from(o binding.Origin) edit { return func(f *Facts) { f.Machine.Origin = o } }

func answered(o lease.Outcome) edit {
	return func(f *Facts) { f.Agent.Report.Request = &lease.RequestResult{ID: "r", Outcome: o} }
}

func unstarted(f *Facts) {
	f.Machine.ProviderID, f.Node = "", nil
	f.Agent.Report = &lease.Report{Journal: "j", State: lease.Idle}
}

func cleaned(f *Facts) {
	f.Agent.Report = &lease.Report{Journal: "j", State: lease.Idle, Deprovisioned: "b"}
}

func cleaningFailed(stopped bool) edit {
	return func(f *Facts) { f.Agent.Report.State, f.Agent.Report.Stopped = lease.CleaningFailed, stopped }
}

func requested(ago time.Duration) edit {
	return func(f *Facts) {
		f.Host.Spec.Request = &v1alpha1.Request{ID: "r", Action: v1alpha1.ActionClean, BindingID: f.BindingID(), RequestedAt: metav1.NewTime(now.Add(-ago))}
	}
}

func next(f Facts) binding.Step { return f.Next() }

func hostStatus(f Facts, wait *binding.Condition) v1alpha1.HostStatus {
	return status.OfHost(f.ForStatus(), wait)
}

func verbOf(s binding.Step) lease.Verb {
	if s.Order == nil {
		return ""
	}
	return s.Order.Verb()
}

// brief names a step: "Free", a stage, a verb, a reason to wait or fail, or the action.
func brief(s binding.Step) string {
	switch {
	case s.Action == binding.SetBinding && s.Binding == nil:
		return "Free"
	case s.Action == binding.SetBinding:
		return string(s.Binding.Stage)
	case s.Action == binding.SendOrder:
		return string(verbOf(s))
	case s.Action == binding.CloseRequest:
		return s.Event.Reason
	case s.Failure != nil:
		return "Fail " + string(s.Failure.Reason)
	case s.Action == binding.Wait && s.Wait != nil:
		return string(s.Wait.Reason)
	}
	return string(s.Action)
}

func TestNext(t *testing.T) {
	for name, tc := range map[string]struct {
		facts Facts
		want  string
	}{
		"a running Machine needs nothing, and no read": {given(cached(allFresh)), ""},
		"a paused Machine is left alone":               {given(deleted, func(f *Facts) { f.Machine.Paused = true }), ""},
		"addresses come before the order":              {given(unstarted, func(f *Facts) { f.Machine.HasAddresses = false }), "UpdateMachineStatus"},
		"a provisioned Machine is never ordered again": {given(func(f *Facts) { f.Agent.Report = &lease.Report{Journal: "j", State: lease.Idle} }), ""},
		"no order without etcd":                        {given(unstarted, etcdDown), "EtcdUnavailable"},
		"a restored binding that was cleaned fails":    {given(cleaned), "Fail HostLost"},

		"a restored Machine is adopted anew":        {given(from(binding.Restored)), "InitializeMachine"},
		"and deleting it is an order":               {given(from(binding.Reinitialized), deleted, drained), "Releasing"},
		"one without its owner stays marked":        {given(from(binding.RestoredOrphan)), ""},
		"and its deletion orders nothing":           {given(from(binding.RestoredOrphan), deleted, drained), "RemoveMachineFinalizer"},
		"nor drains, if the Host is not back yet":   {given(from(binding.RestoredOrphan), deleted, noHost), "RemoveMachineFinalizer"},
		"no Machine fails before its Cluster is in": {given(noHost, noNode, lost, func(f *Facts) { f.Machine.ClusterUnknown = true }), "HostMissing"},

		"rule 1: an abandoned reservation ends":                  {given(reserved, noMachine), "Free"},
		"rule 1: so does one that lost the commit":               {given(reserved, elsewhere), "Free"},
		"rule 1: but not on a cache's word":                      {given(reserved, noMachine, cached(binding.MachineObject)), "Read"},
		"rule 1: a bound host stays bound":                       {given(noMachine), "MachineMissing"},
		"rule 1: also if its Machine is elsewhere":               {given(elsewhere), "MachineMissing"},
		"rule 1: no reuse without a report":                      {given(releasing, noMachine, noNode, silent, lost), "HostSilent"},
		"rule 1: reuse with one":                                 {given(releasing, noMachine, noNode, cleaned), "Free"},
		"rule 1: once the Machine is known gone":                 {given(releasing, noMachine, noNode, cleaned, cached(binding.MachineObject)), "Read"},
		"rule 2: provision on fresh facts":                       {given(unstarted), "provision"},
		"rule 2: not on a cached Host":                           {given(unstarted, cached(binding.HostObject)), "Read"},
		"rule 2: not on a cached Machine":                        {given(unstarted, cached(binding.MachineObject)), "Read"},
		"rule 2: deprovision on fresh facts":                     {given(releasing), "deprovision"},
		"rule 2: not on a cached stage":                          {given(releasing, cached(binding.HostObject)), "Read"},
		"rule 4: another journal gets no order":                  {given(unstarted, otherJournal), "JournalChanged"},
		"rule 4: and its report frees nothing":                   {given(releasing, noMachine, noNode, cleaned, otherJournal), "HostSilent"},
		"rule 5: our Node is removed":                            {given(releasing, cleaned), "RemoveNode"},
		"rule 5: another binding's is not":                       {given(releasing, cleaned, foreignNode), "RemoveMachineFinalizer"},
		"rule 5: nor drained":                                    {given(deleted, foreignNode), "Releasing"},
		"rule 5: one without a providerID is":                    {given(releasing, cleaned, bareNode), "RemoveNode"},
		"rule 5: once the Host is read again":                    {given(releasing, cleaned, bareNode, cached(binding.HostObject)), "Read"},
		"rule 5: never without a Host":                           {given(deleted, failedMachine, bareNode, noHost), "RemoveMachineFinalizer"},
		"rule 5: never if it was joined by hand":                 {given(releasing, cleaned, bareNode, func(f *Facts) { f.Agent.Report.State = lease.InUse }), "RemoveMachineFinalizer"},
		"rule 6: the Node is looked for once more":               {given(releasing, noMachine, noNode, cleaned, cached(binding.NodeObject)), "Read"},
		"rule 7: a free name is bound":                           {given(reserved), "Bound"},
		"rule 7: not before the watch has the commit":            {given(reserved, func(f *Facts) { f.CommitUnseen = true }), ""},
		"rule 7: not on the Node cache's word":                   {given(reserved, cached(binding.NodeObject)), "Read"},
		"rule 7: not while a Node has it":                        {given(reserved, bareNode), "NodeExists"},
		"rule 7: not while another Machine names it":             {given(reserved, func(f *Facts) { f.OtherMachines = []*binding.Machine{{}} }), "MachineExists"},
		"a retired Host takes back a mere reservation":           {given(reserved, uncommitted, retired), "Free"},
		"a deleted one does not, for a commit may be on its way": {given(reserved, uncommitted, hostDeleted), "CommitMachine"},

		"a deletion drains first":                   {given(deleted), "DrainNode"},
		"but asks first whether it is an uninstall": {given(deleted, cached(binding.MachineScope)), "Read"},
		"which only lets the Machine go":            {given(deleted, func(f *Facts) { f.MachinesUninstalling = true }), "RemoveMachineFinalizer"},
		"or the Host":                               {given(hostDeleted, func(f *Facts) { f.HostsUninstalling = true }), "RemoveHostFinalizer"},
		"and then fails no Machine":                 {given(noHost, noNode, lost, func(f *Facts) { f.HostsUninstalling = true }), "HostMissing"},
		"a missing Host and a silent kubelet do":    {given(noHost, noNode, lost), "Fail HostLost"},
		"a missing Host alone does not":             {given(noHost, lost), "HostMissing"},
		"a retired Host fails its Machine":          {given(retired), "Fail HostDeleted"},

		"silence waits for the clock":              {given(releasing, silent, deadNode), "HostSilent"},
		"which ends it":                            {given(releasing, silent, deadNode, lost), "RemoveNode"},
		"and a hanging drain":                      {given(deleted, silent, deadNode, lost), "Releasing"},
		"after a look at the Pods":                 {given(releasing, silent, deadNode, lost, cached(binding.NodePods)), "Read"},
		"but not with a Ready kubelet":             {given(releasing, silent, lost), "AgentSilent"},
		"nor with one that renews its Lease":       {given(releasing, silent, deadNode, lost, func(f *Facts) { f.Node.Heartbeat = true }), "AgentSilent"},
		"nor with state at stake":                  {given(releasing, silent, deadNode, lost, stateful), "StatefulWorkload"},
		"unless it is retired by force":            {given(releasing, silent, stateful, forced), "RemoveNode"},
		"a failed cleaning lets a stopped Node go": {given(releasing, cleaningFailed(true)), "RemoveNode"},
		"but not one that may still run":           {given(releasing, cleaningFailed(false)), "CleaningFailed"},
		"and never frees the Host":                 {given(releasing, cleaningFailed(true), noMachine, noNode), "CleaningFailed"},
		"a foreign finalizer is named":             {given(releasing, cleaned, func(f *Facts) { f.Node.Deleting, f.Node.Held = true, []string{"x"} }), "NodeFinalizer"},

		"an agent that can take no order says why":                {given(releasing, blocked), "AgentSilent"},
		"and retiring it by force ends the wait":                  {given(releasing, blocked, forced), "RemoveNode"},
		"a missing Host does not waive the guard for state":       {given(deleted, failedMachine, deadNode, noHost, lost, stateful, drained), "StatefulWorkload"},
		"a linked Node with its own providerID is drained":        {given(deleted, linked, func(f *Facts) { f.Node.ProviderID = "other://h" }), "DrainNode"},
		"but not a later tenant's, linked by its address":         {given(deleted, linked, foreignNode), "Releasing"},
		"a Node joined by hand before the order is not":           {given(deleted, bareNode, func(f *Facts) { f.Agent.Report.Untouched = true }), "Releasing"},
		"nor removed if it kept the Host from being bound":        {given(releasing, unstarted, cleaned, bareNode, func(f *Facts) { f.Machine.HasAddresses = false }), "RemoveMachineFinalizer"},
		"a Machine that lost its annotations gets no second host": {given(uncommitted, noHost), "Fail InvalidConfiguration"},
		"a report at odds with itself is no crash":                {given(releasing, cleaningFailed(false), requested(0), answered(lease.Running)), "Cleaning"},

		"rule 9: a Host that is being moved is left alone": {given(hostDeleted, moved), ""},
		"rule 9: and so is its Machine":                    {given(deleted, moved), ""},
		"Cluster API drains before we release":             {given(ownerDeleting), "Draining"},
		"a dead host's drain is skipped after the clock":   {given(ownerDeleting, silent, deadNode, lost), "SkipDrain"},
		"but not with state at stake":                      {given(ownerDeleting, silent, deadNode, lost, stateful), "StatefulWorkload"},
		"an unreachable cluster holds Cluster API's drain": {given(ownerDeleting, clusterDown), "ClusterUnreachable"},
		"rule 7: no reuse while core's Machine could delete the next Node": {given(releasing, noMachine, noNode, cleaned, func(f *Facts) {
			f.OtherMachines = []*binding.Machine{{Ref: binding.MachineRef{Key: binding.MachineOf(f.Host).Key}, Owner: "m"}}
		}), "MachineNotDeleted"},
		"an unreachable cluster holds the Node's removal": {given(releasing, cleaned, clusterDown), "ClusterUnreachable"},
		"for a bounded time":                              {given(releasing, cleaned, clusterDown, waived), "RemoveMachineFinalizer"},
		"and never makes a kubelet look silent":           {given(releasing, silent, lost, clusterDown, waived), "ClusterUnreachable"},
		"rule 7: so may one that is not listed yet":       {given(reserved, func(f *Facts) { f.UnlistedCluster = "c" }), "ClusterUnreachable"},
		"rule 7: a Node in another cluster counts":        {given(reserved, func(f *Facts) { f.NodeElsewhere = &binding.Node{Name: "h"} }), "NodeExists"},

		"clean is refused under a Machine":        {given(noNode, requested(0)), "CleanRefused"},
		"and under a Ready Node":                  {given(noMachine, requested(0)), "CleanRefused"},
		"else it is ordered":                      {given(noMachine, noNode, requested(0)), "clean"},
		"but not before all Nodes are listed":     {given(noMachine, noNode, requested(0), func(f *Facts) { f.UnlistedCluster = "c" }), "MachineMissing"},
		"and ends the binding once it is taken":   {given(noMachine, noNode, requested(0), answered(lease.Running)), "Releasing"},
		"but not if the agent refuses":            {given(noMachine, noNode, requested(0), answered(lease.Refused)), "CleanRefused"},
		"it retries a failed release":             {given(releasing, cleaningFailed(false), requested(0)), "clean"},
		"it lapses":                               {given(releasing, requested(11*time.Minute)), "CleanExpired"},
		"and cannot be dated ahead to stay fresh": {given(releasing, requested(-time.Hour)), "CleanRefused"},
	} {
		if got := brief(next(tc.facts)); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
