package e2e

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

func fingerprintOf(h *lab.Host) string {
	return fmt.Sprintf("%x", sha256.Sum256(h.Certificate().RawSubjectPublicKeyInfo))
}

func approve(args ...string) []string { return append([]string{"host", "approve"}, args...) }

// waitPending waits until so many keys wait on the Host.
func waitPending(l *lab.Lab, h *lab.Host, keys int) (pending []v1alpha1.PendingKey) {
	l.Wait(fmt.Sprintf("%d keys to wait on %s", keys, h.Name), func() bool {
		s := h.Object().Status
		pending = s.PendingKeys
		return s.Phase == v1alpha1.PhasePending && len(pending) == keys
	})
	return pending
}

func TestPrunedHostsComeBackByApproval(t *testing.T) {
	const machineID = "0123456789abcdef0123456789abcdef"
	rack := lab.Labels(map[string]string{"rack": "r1"})
	l, bound, m := oneRunning(t)
	free := l.NewHost("free", rack)
	l.Must(os.MkdirAll(filepath.Join(free.Root, "etc"), 0o755))
	l.Must(os.WriteFile(filepath.Join(free.Root, "etc", "machine-id"), []byte(machineID+"\n"), 0o644))
	free.Enroll()
	free.Agent.Start()
	l.WaitFree(free)
	binding := bound.Object().Spec.Binding.ID

	l.DeleteHost(free)
	l.WaitHostGone(free)
	free.WaitLog("the gate refuses: there is no Host "+free.Name, 1)
	wantContains(t, free.Command("status").Stdout, "apply it", "host approve "+free.Name)
	l.Coordinator.Kill() // or it would put the finalizer back
	forceDeleteHost(l, bound)
	l.Coordinator.Start()
	wantExit(t, l, 1, approve(free.Name), "no such Host")

	free.Apply()
	bound.Apply()
	waitPending(l, bound, 1)
	// Not every call has an introduction, so the identity may follow the key.
	l.Wait("the key's identity", func() bool {
		keys := free.Object().Status.PendingKeys
		return len(keys) == 1 && keys[0].Identity.MachineID != ""
	})
	if k := waitPending(l, free, 1)[0]; k.Fingerprint != fingerprintOf(free) || k.Address == "" || k.Identity.MachineID != machineID {
		t.Errorf("the Host shows the key %+v", k)
	}
	wantContains(t, free.Condition(v1alpha1.AgentConnected).Message, fingerprintOf(free), "host approve "+free.Name)
	free.WaitLog("pending approval", 1)
	wantContains(t, free.Command("status").Stdout, fingerprintOf(free))

	wantExit(t, l, 2, approve())
	wantExit(t, l, 2, approve(free.Name, "-l", "rack=r1"))
	wantExit(t, l, 1, approve("-l", "rack=r2"), "no such key waits")
	wantExit(t, l, 1, approve(free.Name, "--fingerprint="+fingerprintOf(bound)), fingerprintOf(free))
	wantExit(t, l, 0, approve("-l", "rack=r1"), "Host "+free.Name+" approved")
	l.WaitFree(free)
	waitPending(l, bound, 1)

	wantExit(t, l, 0, approve(bound.Name))
	l.WaitPhase(bound, v1alpha1.PhaseProvisioned)
	if now := bound.Object(); now.Spec.Binding.ID != binding || len(now.Status.PendingKeys) > 0 {
		t.Errorf("the binding was %s, and the Host is %+v", binding, now)
	}
	l.WaitRunning(m)
	wantUntouched(t, l, bound)
}

// The gate that the keys reach is not the leader's.
func TestApprovalLetsInOneKeyOfSeveral(t *testing.T) {
	l := lab.Start(t, lab.ExternalEtcd, lab.LeaderElection)
	h := l.NewHost("h")
	h.Enroll()
	l.WaitPhase(h, v1alpha1.PhaseEnrolled) // so the first one leads
	l.AddCoordinator()
	l.Coordinator.TurnAgentsAway()
	twin, second := h.Twin("twin"), t.TempDir()
	wantExit(t, l, 0, []string{"enroll", h.Name, "--out=" + second}, "has one more key")
	twin.Install(filepath.Join(second, h.Name))
	l.DeleteHost(h)
	l.WaitHostGone(h)
	h.Apply()
	h.Agent.Start()
	twin.Agent.Start()

	waitPending(l, h, 2)
	wantExit(t, l, 1, approve(h.Name), "--fingerprint", fingerprintOf(h), fingerprintOf(twin))
	wantExit(t, l, 0, approve(h.Name, "--fingerprint="+fingerprintOf(h)), fingerprintOf(twin), "is revoked")
	twin.WaitLog("revoked for good", 1)
	h.WaitLog(connectedLine, 1)
	l.WaitFree(h)
	wantRefusalExplained(t, twin, "revoked")
	wantExit(t, l, 0, []string{"enroll", h.Name, "--out=" + second}, "has one more key")
}

func TestRotatedKeyStaysOutAfterARestore(t *testing.T) {
	l := lab.Start(t)
	thief := l.AddHost("h")
	oldHost, oldCA := thief.Object(), caSecrets(l)
	h := thief.Twin("real")
	h.Enroll("--rotate")
	thief.WaitLog("revoked for good", 1)

	// Both the Host and the CA go back to before the rotation.
	l.DeleteHost(h)
	l.WaitHostGone(h)
	overwriteCA(l, oldCA[caSecret])
	oldHost.ResourceVersion, oldHost.UID, oldHost.Spec.JournalID = "", "", ""
	l.Create(oldHost)
	l.WaitCondition(h, v1alpha1.AgentConnected, v1alpha1.ReasonRevoked)
	l.Coordinator.Replace()
	wantRefusalExplained(t, thief, "revoked for good")

	h.Agent.Start()
	if k := waitPending(l, h, 1)[0]; k.Fingerprint != fingerprintOf(h) {
		t.Errorf("the revoked key knocks: %+v", k)
	}
	wantExit(t, l, 0, approve(h.Name))
	h.WaitLog(connectedLine, 1)
	l.WaitFree(h)
}

func TestRetiredKeyNeverKnocks(t *testing.T) {
	l := lab.Start(t)
	enrolled, pruned := l.AddHost("enrolled"), l.AddHost("pruned")
	l.DeleteHost(pruned)
	l.WaitHostGone(pruned)
	pruned.Apply()
	waitPending(l, pruned, 1)

	wantExit(t, l, 1, []string{"host", "retire", pruned.Name}, "cannot be cleaned", "--force")
	for h, flag := range map[*lab.Host]string{enrolled: "--yes", pruned: "--force"} {
		wantExit(t, l, 0, []string{"host", "retire", h.Name, flag})
		l.WaitHostGone(h)
		h.Apply()
		h.WaitLog("revoked for good", 1)
		l.WaitPhase(h, v1alpha1.PhaseEnrolled)
		wantExit(t, l, 1, approve(h.Name), "no key waits")
		h.Enroll()
		l.WaitFree(h)
	}
}

func prune(l *lab.Lab, h *lab.Host) {
	l.DeleteHost(h)
	l.WaitHostGone(h)
}

func TestRepeatedEnrollLocksNoServerOut(t *testing.T) {
	l := lab.Start(t)
	h := l.AddHost("h")
	files := readTree(l, h.EnrolledDir())
	makePending := func() {
		prune(l, h)
		h.Apply()
		waitPending(l, h, 1)
	}
	for _, lose := range []func(){makePending, func() { prune(l, h) }} {
		lose()
		h.Issue()
		if !maps.Equal(files, readTree(l, h.EnrolledDir())) {
			t.Fatal("enroll overwrote a valid key")
		}
		l.WaitFree(h)
	}

	// With another folder, either the server's key or the new one can come in.
	other := t.TempDir()
	for _, letIn := range []func(){
		func() { wantExit(t, l, 0, approve(h.Name)) },
		func() { h.Install(filepath.Join(other, h.Name)) },
	} {
		makePending()
		for range 2 {
			wantExit(t, l, 0, []string{"enroll", h.Name, "--out=" + other}, "host approve")
		}
		letIn()
		l.WaitFree(h)
	}
}

func TestKeyThatWasRotatedOutWithNoRecordNeverKnocks(t *testing.T) {
	l := lab.Start(t)
	thief, unknown := l.NewHost("h"), l.NewHost("unknown")
	thief.Issue()
	unknown.Issue()
	prune(l, thief)
	prune(l, unknown)
	h := thief.Twin("real")
	for server, enrolment := range map[*lab.Host]string{thief: "first", h: "second", unknown: "third"} {
		server.InstallEnrolment(enrolment)
	}
	l.Create(&v1alpha1.Host{ObjectMeta: l.Meta(h.Name), Spec: v1alpha1.HostSpec{EnrollmentID: "second"}})
	l.Wait("the enrolment to be stored", func() bool {
		return containsAll(string(lab.Get[corev1.Secret](l, caSecret).Data["record.json"]), "second")
	})
	prune(l, h)
	l.Coordinator.Replace()
	h.Apply()
	thief.Agent.Start()
	thief.WaitLog("revoked for good", 1)
	h.Agent.Start()
	waitPending(l, h, 1)
	wantExit(t, l, 0, approve(h.Name), fingerprintOf(h))
	l.WaitFree(h)

	// No Host was seen to name this one, so nobody knows whether it was rotated out.
	unknown.Apply()
	unknown.Agent.Start()
	waitPending(l, unknown, 1)
	wantExit(t, l, 1, approve(unknown.Name), "--fingerprint")
	wantExit(t, l, 0, approve(unknown.Name, "--fingerprint="+fingerprintOf(unknown)))
	l.WaitFree(unknown)
}

// A coordinator that is late sees the retired Host as it was.
func TestLateRetirementSparesALaterKey(t *testing.T) {
	l := lab.Start(t)
	h := l.AddHost("h")
	old := h.Object()
	wantExit(t, l, 0, []string{"host", "retire", h.Name, "--yes"})
	l.WaitHostGone(h)
	h.Enroll()
	l.WaitFree(h)
	prune(l, h)

	l.Coordinator.Kill()
	old.ResourceVersion, old.UID, old.Finalizers = "", "", []string{v1alpha1.HostFinalizer}
	l.Create(old)
	l.DeleteHost(h)
	lab.Edit(l, h.Name, func(host *v1alpha1.Host) {
		host.Spec.Deletion = &v1alpha1.Deletion{Mode: v1alpha1.DeletionForce, HostUID: host.UID}
		host.Spec.Revise()
	})
	l.Coordinator.Replace()
	l.WaitHostGone(h)
	wantExit(t, l, 0, []string{"enroll", h.Name, "--out=" + filepath.Dir(h.EnrolledDir())}, "has its enrolment back")
	l.WaitFree(h)
}
