package decide

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/power"
	"github.com/hostlease/hostlease/coordinator/internal/decide/status"
	"github.com/hostlease/hostlease/lease"
)

// emptyServer has never run, and has an order to install it.
func emptyServer(f *Facts) {
	withFencer(f)
	f.Machine, f.Node, f.Agent, f.Admission.Authority, f.Host.UID = nil, nil, lease.Agent{}, "ca", "uid"
	f.Host.Status, f.Host.Spec = v1alpha1.HostStatus{}, v1alpha1.HostSpec{Serial: "S1", SystemDisk: &v1alpha1.DiskHint{WWN: "w"}, Request: &v1alpha1.Request{
		ID: "r", Action: v1alpha1.ActionInstall, RequestedAt: metav1.NewTime(now), Install: &v1alpha1.InstallTerms{HostUID: "uid"},
	}}
	f.Fencers[0].Target.Server.Serial, f.Fencers[0].Agent.Report.Verbs = "s1", lease.Verbs()
}

func installingAt(step v1alpha1.InstallStepName) edit {
	return func(f *Facts) {
		i := &v1alpha1.Installation{ID: "a", RequestID: "r", HostUID: "uid", Serial: "S1", State: v1alpha1.RequestRunning}
		i.Begin(v1alpha1.InstallOrdered, metav1.NewTime(now))
		if req := f.Host.Spec.Request; req != nil {
			req.Install.InstallationID = i.ID
		}
		if i.Begin(step, metav1.NewTime(now)); i.Reached(v1alpha1.InstallDownloading) {
			i.Server = &v1alpha1.InstalledServer{Fingerprint: "key", JournalID: "new"}
		}
		if f.Host.Spec.Installation = i; i.Reached(v1alpha1.InstallWriting) {
			binding.HandOver(f.Host, "ca")
			return
		}
		opened("request/r", 0)(f)
		f.Host.Spec.Fencing.Open[0].Action = v1alpha1.ActionInstall
	}
}

func later(d time.Duration) edit { return func(f *Facts) { f.Now = f.Now.Add(d) } }
func takenBack(f *Facts)         { f.Host.Spec.Request = nil }
func unconfirmed(f *Facts)       { f.Host.Spec.Request.Install.InstallationID = "" }
func restoredCopy(f *Facts)      { f.Host.UID = "another" }

func TestInstall(t *testing.T) {
	ordered, booting, downloading := installingAt(v1alpha1.InstallOrdered), installingAt(v1alpha1.InstallBooting), installingAt(v1alpha1.InstallDownloading)
	downloaded, writing := installingAt(v1alpha1.InstallDownloaded), installingAt(v1alpha1.InstallWriting)
	ejected := func(f *Facts) { f.Host.Spec.Fencing = nil }
	failed := func(f *Facts) { f.Host.Spec.Installation.State = v1alpha1.RequestFailed }
	slowDisk := func(f *Facts) { f.Host.Spec.Installation.EraseSeconds = 7200 }
	standIn := func(f *Facts) { f.Fencers[0].Name = "g" }
	overIPMI := func(f *Facts) { f.Fencers[0].Target.NoMedia = true }
	powerOff := func(f *Facts) { f.Host.Spec.Request.ID, f.Host.Spec.Request.Action = "s", v1alpha1.ActionPowerOff }
	// The first fencer cannot use the BMC, and a second one can.
	cutOff := func(state lease.BMCState, second lease.Outcome) edit {
		return func(f *Facts) {
			other := given(emptyServer, standIn).Fencers[0]
			if second != "" {
				other.Target.Attempt = lease.RequestResult{ID: "a", Outcome: second}
			}
			f.Fencers[0].Target.State, f.Fencers = state, append(f.Fencers, other)
		}
	}
	gaveUp := fencerSays(lease.Unconfirmed)
	hadItBefore := ended("request/r", v1alpha1.RequestDone, 0)
	reports := func(journal lease.JournalID) edit {
		return func(f *Facts) { f.Agent.Report = &lease.Report{Journal: journal, State: lease.Idle} }
	}
	for name, tc := range map[string]struct {
		edits       []edit
		want, cause string
	}{
		"it is recorded first":      {nil, "Running Ordered", ""},
		"not on a cache's word":     {[]edit{cached(binding.NodeObject)}, "Read", ""},
		"no serial number":          {[]edit{func(f *Facts) { f.Host.Spec.Serial = " " }}, "InstallRefused", "spec.serial"},
		"an empty hint":             {[]edit{func(f *Facts) { f.Host.Spec.SystemDisk.WWN = "" }}, "InstallRefused", "spec.systemDisk"},
		"a bad network":             {[]edit{func(f *Facts) { f.Host.Spec.Network = &v1alpha1.Network{Address: "x"} }}, "InstallRefused", "spec.network.address"},
		"a Ready Node":              {[]edit{bareNode}, "InstallRefused", "Ready"},
		"another server's BMC":      {[]edit{func(f *Facts) { f.Host.Spec.Serial = "S2" }}, "InstallRefused", "spec.serial"},
		"an old fencer":             {[]edit{func(f *Facts) { f.Fencers[0].Agent.Report.Verbs = nil }}, "InstallRefused", "too old"},
		"a fencer over IPMI":        {[]edit{overIPMI}, "InstallRefused", "redfish://"},
		"which ejects nothing":      {[]edit{downloading, standIn, overIPMI}, "", ""},
		"no fencer":                 {[]edit{fencerGone}, "InstallRefused", "--ticket-out"},
		"by hand it needs none":     {[]edit{fencerGone, func(f *Facts) { f.Host.Spec.Request.Install.Manual = true }}, "Running Ordered", ""},
		"a late power order":        {[]edit{opened("old", time.Hour), standIn}, "InstallRefused", "could cut the write"},
		"a restored request":        {[]edit{restoredCopy}, "InstallRefused", "restore"},
		"an old request":            {[]edit{later(time.Hour)}, "InstallExpired", ""},
		"a request comes again":     {[]edit{writing, failed}, "InstallFailed", ""},
		"the command confirms it":   {[]edit{ordered, unconfirmed}, "", ""},
		"and no earlier one":        {[]edit{ordered, func(f *Facts) { f.Host.Spec.Request.Install.InstallationID = "old" }}, "", ""},
		"as no snapshot does":       {[]edit{ordered, unconfirmed, later(3 * time.Minute)}, "Failed Ordered", "may have gone further"},
		"a later snapshot":          {[]edit{ordered, fencerSays(lease.Done)}, "FencerConfirmed", ""},
		"is known to the fencer":    {[]edit{ordered, hadItBefore}, "Failed Ordered", "had this order before"},
		"and goes to no other":      {[]edit{ordered, standIn}, "", ""},
		"then the fencer":           {[]edit{ordered}, "fenceInstall", ""},
		"on fresh facts":            {[]edit{ordered, cached(binding.NodeObject)}, "Read", ""},
		"only once":                 {[]edit{booting}, "", ""},
		"and no later process":      {[]edit{ordered, fencerRestarted}, "Failed Ordered", "restarted"},
		"a restore ends it":         {[]edit{ordered, restoredCopy}, "Failed Ordered", "may have gone further"},
		"so does the operator":      {[]edit{downloading, takenBack}, "Failed Downloading", "No disk was changed"},
		"and the ticket's end":      {[]edit{booting, later(time.Hour)}, "Failed Booting", "has not called"},
		"a failure ejects":          {[]edit{booting, failed, fencerSays(lease.Running)}, "fenceEject", ""},
		"so does the first call":    {[]edit{downloading, fencerSays(lease.Running)}, "fenceEject", ""},
		"until that is done":        {[]edit{downloading, fencerSays(lease.Unconfirmed)}, "fenceEject", ""},
		"through any fencer":        {[]edit{downloading, standIn}, "fenceEject by g", ""},
		"whose word closes it":      {[]edit{downloading, standIn, fencerSays(lease.Done)}, "FencerConfirmed", ""},
		"but for a late boot":       {[]edit{booting, failed, standIn, fencerSays(lease.Done)}, "Open PowerCycle", ""},
		"a lost route":              {[]edit{downloading, gaveUp, cutOff(lease.BMCFailing, "")}, "fenceEject by g", ""},
		"a lost entry":              {[]edit{downloading, fencerRestarted, cutOff("", "")}, "fenceEject by g", ""},
		"the first stops first":     {[]edit{booting, failed, fencerSays(lease.Running), cutOff(lease.BMCFailing, "")}, "fenceEject", ""},
		"and then owes nothing":     {[]edit{booting, failed, gaveUp, cutOff(lease.BMCFailing, lease.Done)}, "FencerConfirmed", ""},
		"unless it has not said so": {[]edit{booting, failed, fencerRestarted, cutOff("", lease.Done)}, "Open PowerCycle", ""},
		"alone it goes on trying":   {[]edit{downloading, gaveUp, func(f *Facts) { f.Fencers[0].Target.State = lease.BMCFailing }}, "fenceEject", ""},
		"no leave before":           {[]edit{downloaded, fencerGone}, "", ""},
		"leave after":               {[]edit{downloaded, ejected}, "Running Writing", ""},
		"leave on fresh facts":      {[]edit{downloaded, ejected, cached(binding.NodeObject)}, "Read", ""},
		"none under a new Node":     {[]edit{downloaded, ejected, bareNode}, "Failed Downloaded", "Ready"},
		"a write goes on":           {[]edit{writing, takenBack}, "", ""},
		"and keeps its power":       {[]edit{writing, powerOff}, "PowerOffRefused", "being installed"},
		"up to its limit":           {[]edit{writing, later(time.Hour)}, "Failed Writing", "may be overwritten"},
		"the old lease ends":        {[]edit{writing, reports("old")}, "EvictAgent", ""},
		"and its erase's":           {[]edit{writing, slowDisk, later(3 * time.Hour)}, "", ""},
		"the new agent ends it":     {[]edit{writing, reports("new")}, "Done Writing", ""},
	} {
		step := next(given(append([]edit{emptyServer}, tc.edits...)...))
		got, message := briefPower(step), ""
		if by := step.Fencer; by != nil && by.Name != "f" {
			got += " by " + by.Name
		}
		if i := step.Installation; i != nil {
			got, message = string(i.State)+" "+string(i.Step().Name), i.Message
		} else if step.Request != nil {
			message = step.Request.Message
		}
		if got != tc.want || !strings.Contains(message, tc.cause) {
			t.Errorf("%s: got %q (%s), want %q (%s)", name, got, message, tc.want, tc.cause)
		}
	}
}

func TestOnlyOneKeyGetsLeaveToWrite(t *testing.T) {
	const refused, wait, job = "refused", "wait", "job"
	step := func(s lease.InstallStep) func(*power.Caller) { return func(c *power.Caller) { c.Step = s } }
	first, write := step(lease.InstallDownloading), step(lease.InstallWriting)
	for name, tc := range map[string]struct {
		at     v1alpha1.InstallStepName
		edit   edit
		caller func(*power.Caller)
		answer string
		ends   bool
	}{
		"the first call":        {at: v1alpha1.InstallBooting, caller: first, answer: job},
		"is repeated":           {at: v1alpha1.InstallDownloading, caller: first, answer: job},
		"comes first":           {at: v1alpha1.InstallBooting, caller: write, answer: refused},
		"is not confirmed":      {at: v1alpha1.InstallOrdered, edit: unconfirmed, caller: first, answer: refused, ends: true},
		"comes late":            {at: v1alpha1.InstallBooting, edit: later(time.Hour), caller: first, answer: refused, ends: true},
		"another serial number": {at: v1alpha1.InstallBooting, caller: func(c *power.Caller) { c.Server.Serial = "S2" }, answer: refused, ends: true},
		"no serial number":      {at: v1alpha1.InstallBooting, caller: func(c *power.Caller) { c.Server.Serial = "" }, answer: refused, ends: true},
		"the old journal":       {at: v1alpha1.InstallBooting, edit: func(f *Facts) { f.Host.Spec.JournalID = "new" }, caller: first, answer: refused, ends: true},
		"a chassis's other node": {at: v1alpha1.InstallBooting, edit: func(f *Facts) { f.Host.Status.Identity = v1alpha1.Identity{UUID: "1", Serial: "S1"} },
			caller: first, answer: refused, ends: true},
		"a number of the board":  {at: v1alpha1.InstallBooting, caller: func(c *power.Caller) { c.Server.Serial, c.Server.BoardSerial = "TAG", ".TAG.S1." }, answer: job},
		"a problem":              {at: v1alpha1.InstallDownloading, caller: func(c *power.Caller) { c.Problem = "no disk" }, answer: job, ends: true},
		"a second key's problem": {at: v1alpha1.InstallWriting, caller: func(c *power.Caller) { c.Problem, c.Fingerprint = "no disk", "other" }, answer: refused},
		"the door gives none":    {at: v1alpha1.InstallDownloaded, caller: write, answer: wait},
		"the loop has":           {at: v1alpha1.InstallWriting, caller: write, answer: job},
		"to that key alone":      {at: v1alpha1.InstallWriting, caller: func(c *power.Caller) { write(c); c.Fingerprint = "other" }, answer: refused},
		"and once":               {at: v1alpha1.InstallRebooting, caller: write, answer: refused},
		"no reboot without it":   {at: v1alpha1.InstallDownloaded, caller: step(lease.InstallRebooting), answer: refused},
	} {
		f := given(emptyServer, installingAt(tc.at))
		if tc.edit != nil {
			tc.edit(&f)
		}
		c := power.Caller{Fingerprint: "key", InstallRequest: lease.InstallRequest{Step: lease.InstallDownloading, Journal: "new", Server: lease.Introduction{UUID: serverUUID, Serial: "s1"}}}
		tc.caller(&c)
		i, err := power.TakeCall(f.Host, c, f.Now)
		answer := job
		if errors.Is(err, power.ErrNoLeaveYet) {
			answer = wait
		} else if err != nil {
			answer = refused
		}
		if answer != tc.answer || i.Running() == tc.ends {
			t.Errorf("%s: %s (%v), and it is %s", name, answer, err, i.State)
		}
	}
}

// nobody stands for a pool where a rescue knows of none.
const nobody = "the system before its rescue"

func TestARescueKeepsWhoseDataItIs(t *testing.T) {
	disks, own := []string{"/dev/sdb"}, &v1alpha1.Tenant{}
	restored := func(f *Facts) { // it has the spec that the last report led to
		f.Agent.Report = &lease.Report{Journal: lease.JournalID(f.Host.Spec.JournalID), Cleaning: lease.Cleaning{WipeDisks: disks}}
		f.Host.Spec.LastKnown = new(status.LastKnown(f.ForStatus()))
		f.Agent.Report, f.Host.Status = nil, v1alpha1.HostStatus{}
	}
	free := func(known v1alpha1.LastKnown) edit {
		return func(f *Facts) { f.Host.Spec.Binding, f.Host.Spec.LastKnown = nil, &known }
	}
	for name, tc := range map[string]struct {
		edit edit
		want v1alpha1.KeptData
	}{
		"never cleaned":   {func(*Facts) {}, v1alpha1.KeptData{WipeDisks: disks, KeptFor: nobody, LastTenant: own}},
		"kept for a pool": {func(f *Facts) { f.Host.Spec.Binding.KeepFor = "MachineSet/a" }, v1alpha1.KeptData{WipeDisks: disks, KeptFor: "MachineSet/a", LastTenant: own}},
		"half handed over": {func(f *Facts) {
			f.Host.Spec.LastKnown = &v1alpha1.LastKnown{LastTenant: &v1alpha1.Tenant{Namespace: "team"}}
		},
			v1alpha1.KeptData{WipeDisks: disks, KeptFor: nobody, LastTenant: &v1alpha1.Tenant{Namespace: binding.UnknownTenant}}},
		"no such disks":      {func(f *Facts) { f.Host.Status.Cleaning.WipeDisks = nil }, v1alpha1.KeptData{}},
		"the status is lost": {func(f *Facts) { f.Host.Status = v1alpha1.HostStatus{} }, v1alpha1.KeptData{KeptFor: nobody, LastTenant: own}},
		"but not the spec":   {restored, v1alpha1.KeptData{WipeDisks: disks, KeptFor: nobody, LastTenant: own}},
		"another's cluster":  {free(v1alpha1.LastKnown{}), v1alpha1.KeptData{WipeDisks: disks, KeptFor: nobody}},
		"an empty server":    {func(f *Facts) { f.Host.Spec, f.Host.Status = v1alpha1.HostSpec{}, v1alpha1.HostStatus{} }, v1alpha1.KeptData{}},
		"wiped":              {free(v1alpha1.LastKnown{LastTenant: own, Offer: &v1alpha1.Offer{}}), v1alpha1.KeptData{WipeDisks: disks}},
		"quarantined":        {free(v1alpha1.LastKnown{LastTenant: own}), v1alpha1.KeptData{WipeDisks: disks, KeptFor: nobody, LastTenant: own}},
	} {
		f := given(releasing, noMachine, noNode, silent)
		f.Host.Status.Identity.MachineID, f.Host.Status.Cleaning.WipeDisks = "id", disks
		if tc.edit(&f); !reflect.DeepEqual(f.KeptByInstall(), tc.want) {
			t.Errorf("%s: got %+v, want %+v", name, f.KeptByInstall(), tc.want)
		}
	}
}

func TestASerialNumberOfAnotherHostIsRefused(t *testing.T) {
	f := given(emptyServer)
	other := &v1alpha1.Host{ObjectMeta: metav1.ObjectMeta{Name: "other"}}
	other.Status.Identity = v1alpha1.Identity{UUID: "1", Serial: "s1"}
	if why := power.OtherHostOf(f.Host, []*v1alpha1.Host{f.Host, other}); !strings.Contains(why, "Host other") {
		t.Errorf("got %q", why)
	}
	f.Host.Status.Identity = v1alpha1.Identity{UUID: "2", Serial: "S1"}
	if why := power.OtherHostOf(f.Host, []*v1alpha1.Host{f.Host, other}); why != "" {
		t.Errorf("for another node of its chassis: %q", why)
	}
}

func TestAHostThatNeverRanKeepsItsSerialNumberToo(t *testing.T) {
	f := given(emptyServer)
	declared, heard := &v1alpha1.Host{Spec: v1alpha1.HostSpec{Serial: "s1"}}, &v1alpha1.Host{Status: v1alpha1.HostStatus{BMC: v1alpha1.BMC{Serial: "S1"}}}
	for _, other := range []*v1alpha1.Host{declared, heard} {
		other.Name = "other"
		if why := power.OtherHostOf(f.Host, []*v1alpha1.Host{f.Host, other}); !strings.Contains(why, "Host other") {
			t.Errorf("got %q", why)
		}
	}
}

func TestAServerIsNotInstalledUnderASecondName(t *testing.T) {
	other := &v1alpha1.Host{ObjectMeta: metav1.ObjectMeta{Name: "other"}}
	other.Status.Identity = v1alpha1.Identity{UUID: serverUUID, Serial: "TAG", BoardSerial: ".TAG.BOARD."}
	for serial, refused := range map[string]bool{"tag": true, "board": true, "S1": false, "": false} {
		h := &v1alpha1.Host{Spec: v1alpha1.HostSpec{Serial: serial}}
		if why := power.OtherHostOf(h, []*v1alpha1.Host{h, other}); (why != "") != refused {
			t.Errorf("spec.serial %q: got %q", serial, why)
		}
	}
}

func TestAMediumThatStaysIsNamed(t *testing.T) {
	f := given(emptyServer, installingAt(v1alpha1.InstallBooting), fencerSays(lease.Unconfirmed))
	f.Host.Spec.Installation.State = v1alpha1.RequestFailed
	if c := f.ForPower().State().Open; !strings.Contains(c.Message, "medium") || !strings.Contains(c.Message, f.ForceCommand()) {
		t.Errorf("got %q", c.Message)
	}
}

func TestSecureEraseOutlastsARestoreAndARescue(t *testing.T) {
	f := given(releasing)
	f.Agent.Report = &lease.Report{Journal: lease.JournalID(f.Host.Spec.JournalID), Erasure: lease.Erasure{Secure: true}}
	f.Host.Spec.LastKnown, f.Host.Status = new(status.LastKnown(f.ForStatus())), v1alpha1.HostStatus{}
	if installingAt(v1alpha1.InstallWriting)(&f); !binding.ErasesSecurely(f.Host) {
		t.Errorf("the Host knows %+v", f.Host.Spec.LastKnown)
	}
}

func TestAnOldReportNeverSaysWhoseDataAHostKeeps(t *testing.T) {
	for name, tc := range map[string]struct {
		since edit
		// What a rescue keeps while the report is there, and once its agent is gone.
		reporting, gone string
	}{
		"from before the binding": {func(f *Facts) { f.Agent.Report.KeptFor, f.Agent.Report.Deprovisioned = "", "" }, "pool", "pool"},
		"from during it": {func(f *Facts) {
			r := f.Agent.Report
			r.State, r.Binding, r.KeptFor, r.Deprovisioned, f.Agent.Claim = lease.Provisioned, "b", "", "", nil
		}, "pool", "pool"},
		"of an earlier pool": {func(f *Facts) { f.Agent.Report.KeptFor, f.Agent.Report.Deprovisioned = "earlier", "a" }, "pool", "pool"},
		"to a new Host":      {func(f *Facts) { f.Host.UID, f.Host.Spec.LastKnown = "another", nil }, "pool", nobody},
		"to a restored one":  {func(f *Facts) { f.Host.UID, f.Host.Spec.LastKnown.KeptFor = "another", "" }, "pool", nobody},
		"but its answer":     {func(f *Facts) { f.Host.UID, f.Host.Spec.LastKnown = "another", nil; proven(f) }, "pool", "pool"},
		"and a binding that the Host has missed": {func(f *Facts) {
			r := f.Agent.Report
			r.State, r.Binding, r.KeptFor, f.Agent.Claim = lease.Provisioned, "later", "", nil
		}, nobody, nobody},
		"and a later wipe": {func(f *Facts) {
			f.Agent.Report.KeptFor = ""
			f.NoteRelease(f.Host)
			f.Host.Spec.LastKnown = new(status.LastKnown(f.ForStatus()))
		}, "", ""},
	} {
		f := claiming("h", 1, recordsTenant, func(f *Facts) {
			r := f.Agent.Report
			r.KeptFor, r.Deprovisioned, r.Cleaning.WipeDisks = "pool", "b", []string{"/dev/sdb"}
			f.NoteRelease(f.Host)
			f.Host.Spec.LastKnown = new(status.LastKnown(f.ForStatus()))
		}, tc.since)
		if got := f.KeptByInstall().KeptFor; got != tc.reporting {
			t.Errorf("%s: a rescue keeps the data of %q, want %q", name, got, tc.reporting)
		}
		f.Host.Spec.LastKnown = new(status.LastKnown(f.ForStatus()))
		f.Agent.Report, f.Agent.Claim = nil, nil
		if got := f.KeptByInstall().KeptFor; got != tc.gone {
			t.Errorf("%s: once the agent is gone, a rescue keeps the data of %q, want %q", name, got, tc.gone)
		}
	}
}
