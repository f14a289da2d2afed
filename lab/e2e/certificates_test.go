package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

// The agent logs these.
const (
	connectedLine = "Connected to etcd"
	revokedLine   = "this certificate is revoked"
)

// wantRefusalExplained checks that doctor fails with the cause, and says how to enrol again.
func wantRefusalExplained(t *testing.T, h *lab.Host, cause string) {
	t.Helper()
	result := h.Command("doctor")
	for line := range strings.Lines(result.Stdout) {
		// The agent's own word comes last, and may be outdated.
		if result.ExitCode == 1 && !strings.HasPrefix(line, "agent") && containsAll(line, "FAILED", cause, "hostlease-coordinator enroll "+h.Name) {
			return
		}
	}
	t.Errorf("doctor does not explain %q: %+v", cause, result)
}

func TestCertificatesRenewWhateverTheHostsClock(t *testing.T) {
	l := lab.Start(t, lab.LeaseTTL(10*time.Second)) // so that a busy machine loses no lease
	firstEnds := map[*lab.Host]time.Time{}
	for name, skew := range map[string]time.Duration{"right": 0, "behind": -24 * time.Hour, "ahead": 24 * time.Hour} {
		h := l.NewHost(name)
		h.OwnClock()(skew)
		h.Enroll("--certificate-lifetime=21s")
		firstEnds[h] = h.Certificate().NotAfter
		h.Agent.Start()
	}
	for h := range firstEnds {
		l.WaitPhase(h, v1alpha1.PhaseAvailable)
	}
	for h, end := range firstEnds {
		h.WaitLog("Renewed the certificate", 2)
		if log := h.Agent.Log(); strings.Count(log, connectedLine) != 1 || strings.Contains(log, "Not ready") || strings.Contains(log, "cannot be renewed") {
			t.Errorf("%s lost its lease, or raised a false alarm:\n%s", h.Name, log)
		}
		if time.Now().Before(end) {
			t.Fatalf("%s renewed twice within its first certificate's life, which ends at %s", h.Name, end)
		}
		result := h.Command("doctor")
		if result.ExitCode != 0 || strings.Contains(result.Stdout, "off the gate's") == strings.HasPrefix(h.Name, "right") {
			t.Errorf("doctor on %s: %+v", h.Name, result)
		}
	}

	// The first connections ended with their certificates, so orders come over later ones.
	for h := range firstEnds {
		l.WaitRunning(l.CreateMachine("m-" + h.Name))
	}
}

func TestRotateCutsTheOldKeyOff(t *testing.T) {
	l, h, m := oneRunning(t)
	binding := h.Object().Spec.Binding.ID

	h.Issue("--rotate")
	h.WaitLog(revokedLine, 1)
	l.WaitCondition(h, v1alpha1.AgentConnected, v1alpha1.ReasonKeyRevoked)
	wantRefusalExplained(t, h, "revoked")

	h.Install(h.EnrolledDir())
	l.WaitCondition(h, v1alpha1.AgentConnected, v1alpha1.ReasonConnected)
	l.WaitRunning(m)
	wantUntouched(t, l, h)
	if now := h.Object().Spec.Binding; now.ID != binding || now.Stage != v1alpha1.StageBound {
		t.Errorf("the binding was %s, and is %+v", binding, now)
	}
	l.DeleteMachine(m)
	l.WaitFree(h)
}

func TestCertificateIsRefusedUnderALaterHost(t *testing.T) {
	l := lab.Start(t)
	h := l.AddHost("h")
	l.DeleteHost(h)
	l.WaitHostGone(h)
	h.WaitLog("there is no Host "+h.Name, 1)

	l.Must(os.RemoveAll(h.EnrolledDir())) // or enroll would take up its key
	h.Issue()
	l.WaitPhase(h, v1alpha1.PhaseEnrolled) // so the gate knows the new Host
	wantRefusalExplained(t, h, "revoked")
	h.Install(h.EnrolledDir())
	l.WaitPhase(h, v1alpha1.PhaseAvailable)
}

func TestHostThatWasOffPastItsCertificateKeepsItsWorkload(t *testing.T) {
	l, h, m := oneRunning(t)
	h.Agent.Stop()
	// In a new folder, enroll makes another certificate for the same enrolment.
	short := t.TempDir()
	wantExit(t, l, 0, []string{"enroll", h.Name, "--out=" + short, "--certificate-lifetime=5s"})
	h.Install(filepath.Join(short, h.Name))
	<-time.After(time.Until(h.Certificate().NotAfter)) // the event is the clock's

	h.Agent.Start()
	h.WaitLog("hostlease-coordinator enroll "+h.Name, 1)
	wantRefusalExplained(t, h, "expired")
	l.WaitCondition(h, v1alpha1.AgentConnected, v1alpha1.ReasonCertificateExpired)
	wantUntouched(t, l, h)

	wantExit(t, l, 0, []string{"enroll", h.Name, "--out=" + short}, "has one more key")
	h.Install(filepath.Join(short, h.Name))
	l.WaitCondition(h, v1alpha1.AgentConnected, v1alpha1.ReasonConnected)
	l.WaitRunning(m)
	l.WantRan(h, lab.Bootstrap, 1)
	wantUntouched(t, l, h)
}

func TestDoctorExplainsAForeignCertificate(t *testing.T) {
	l := lab.Start(t)
	h, neighbour := l.NewHost("h"), l.NewHost("neighbour")
	h.Enroll()
	neighbour.Issue()
	h.InstallFiles(neighbour.EnrolledDir(), "tls.crt", "tls.key")
	wantRefusalExplained(t, h, "is that of Host "+neighbour.Name)

	// Each namespace has a CA of its own.
	other, foreign := l.Namespace+"-other", t.TempDir()
	l.Kubectl("create", "namespace", other)
	wantExit(t, l, 0, []string{"enroll", h.Name, "--namespace=" + other, "--out=" + foreign, "--advertise-url=" + l.LeaseURL()})
	h.InstallFiles(filepath.Join(foreign, h.Name), "tls.crt", "tls.key")
	wantRefusalExplained(t, h, "tls.crt is from another CA")
	h.InstallFiles(filepath.Join(foreign, h.Name), "ca.crt")
	wantRefusalExplained(t, h, "the gate's certificate is from another CA")

	h.Enroll()
	if result := h.Command("doctor"); result.ExitCode != 0 {
		t.Errorf("after enrolling again: %+v", result)
	}
}
