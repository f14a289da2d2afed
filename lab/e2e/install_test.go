package e2e

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hostlease/hostlease/agent/mediumtest"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/bootmedium"
	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/redfish"
	"github.com/hostlease/hostlease/lease"
)

// bootedServer plays a server that runs from a medium.
type bootedServer struct {
	l       *lab.Lab
	ticket  lease.Ticket
	key     []byte
	request lease.InstallRequest
}

func bootServer(l *lab.Lab, ticket lease.Ticket) *bootedServer {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	l.Must(err)
	csr, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	l.Must(err)
	der, err := x509.MarshalPKCS8PrivateKey(key)
	l.Must(err)
	return &bootedServer{l, ticket, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}),
		lease.InstallRequest{CSR: csr, Journal: lease.JournalID(rand.Text()), Server: lease.Introduction{Serial: ticket.Serial}}}
}

func (s *bootedServer) call(t *testing.T, step lease.InstallStep) (lease.InstallJob, error) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	s.request.Step = step
	return s.ticket.Call(ctx, s.request)
}

func (s *bootedServer) reach(t *testing.T, step lease.InstallStep) lease.InstallJob {
	t.Helper()
	job, err := s.call(t, step)
	s.l.Must(err)
	return job
}

func (s *bootedServer) wantRefused(t *testing.T, step lease.InstallStep, cause string) {
	t.Helper()
	if _, err := s.call(t, step); !errors.As(err, new(lease.Refusal)) || !strings.Contains(err.Error(), cause) {
		t.Fatalf("at %s: %v, want a refusal with %q", step, err, cause)
	}
}

// startSystem gives the host what an install writes, and starts its agent.
func (s *bootedServer) startSystem(t *testing.T, h *lab.Host, job lease.InstallJob) {
	state, err := json.Marshal(map[string]any{"id": s.request.Journal, "keptFor": job.KeptFor, "lastTenant": job.LastTenant})
	s.l.Must(err)
	dir := t.TempDir()
	s.l.Must(os.MkdirAll(h.StateDir, 0o700))
	for path, data := range map[string][]byte{
		filepath.Join(dir, "ca.crt"): job.CA, filepath.Join(dir, "tls.crt"): job.Certificate, filepath.Join(dir, "tls.key"): s.key,
		filepath.Join(dir, "agent.yaml"):          fmt.Appendf(nil, "etcd: {endpoints: [%q], caFile: ca.crt, certFile: tls.crt, keyFile: tls.key}", job.URLs[0]),
		filepath.Join(h.StateDir, "journal.json"): fmt.Appendf(nil, `{"version":3,"sha256":"%x","state":%s}`, sha256.Sum256(state), state),
	} {
		s.l.Must(os.WriteFile(path, data, 0o600))
	}
	h.Install(dir)
	s.reach(t, lease.InstallRebooting)
	h.Agent.Start()
}

func TestInstall(t *testing.T) {
	l := lab.Start(t)
	h := l.NewHost("h", lab.InChassis(lab.Redfish), lab.Configured("clean: {erase: secure}"))
	bmc := h.Chassis.Redfish
	bmc.OnPower(func(bool) {}) // the test plays the server
	serial := bmc.Text(redfish.SystemPath, "SerialNumber")
	h.SetSerial(serial)
	h.Apply()
	const image = "https://user:hunter2@images.invalid/os.raw?signature=hunter2"
	install := []string{"host", "install", h.Name, "--image=" + image, "--erase-disk=OLD1", "--checksum=" + strings.Repeat("ab", 32)}
	wantFailure := func(cause string, flags ...string) {
		t.Helper()
		if r := l.CoordinatorCommand(append(install, flags...)...); r.ExitCode != 1 || !strings.Contains(r.Stderr, cause) {
			t.Fatalf("got %+v, want a failure with %q", r, cause)
		}
	}
	waitEnd := func(cause string) {
		t.Helper()
		l.Wait("the install to fail", func() bool { return h.Object().Spec.Request == nil })
		host := h.Object()
		if last := host.Status.LastRequest; last.State != v1alpha1.RequestFailed || !strings.Contains(last.Message, cause) || bmc.MediumURL() != "" {
			t.Fatalf("it ended as %+v with the medium %q, want a failure with %q", last, bmc.MediumURL(), cause)
		}
	}
	boot := func() (s *bootedServer, exitCode func() int) {
		t.Helper()
		_, exitCode = l.StartCoordinatorCommand(install...)
		l.Wait("the fencer to boot the server", func() bool {
			i := h.Object().Spec.Installation
			return i.Running() && i.Reached(v1alpha1.InstallBooting)
		})
		ticket, err := bootmedium.Ticket(bmc)
		l.Must(err)
		return bootServer(l, ticket), exitCode
	}
	byHand := func(name string) *bootedServer {
		t.Helper()
		file := filepath.Join(l.Dir, name)
		if r := l.CoordinatorCommand(append(install, "--ticket-out="+file)...); r.ExitCode != 0 {
			t.Fatalf("%+v", r)
		}
		if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
			t.Fatalf("the ticket's file: %v, %v", info, err)
		}
		text, err := os.ReadFile(file)
		l.Must(err)
		ticket, err := lease.ParseTicket(text)
		l.Must(err)
		return bootServer(l, ticket)
	}

	var fencer *lab.Host
	step(t, "what is missing is named", func() {
		wantFailure("spec.serial")
		lab.Edit(l, h.Name, func(o *v1alpha1.Host) {
			o.Spec.Serial, o.Spec.SystemDisk = serial, &v1alpha1.DiskHint{MinSizeGigabytes: 2}
		})
		wantFailure("No fencer")
		fencer = addFencer(l, "fencer", h)
		l.Must(mediumtest.WriteTree(fencer.Root))
	})
	step(t, "a fencer that is killed ejects, and its ticket is void", func() {
		s, exitCode := boot()
		fencer.Agent.Kill()
		fencer.Agent.Start()
		waitEnd("restarted")
		s.wantRefused(t, lease.InstallDownloading, "has ended")
		if exitCode() != 1 {
			t.Error("the command did not fail")
		}
	})
	step(t, "an empty server becomes Available, though the coordinator is killed", func() {
		s, exitCode := boot()
		l.WaitPhase(h, v1alpha1.PhaseInstalling)
		if job := s.reach(t, lease.InstallDownloading); job.SystemDisk.MinBytes != 2<<30 || job.Image.URL != image || job.Format != lease.CloudConfig || !slices.Equal(job.EraseDisks, []string{"OLD1"}) {
			t.Fatalf("the job is %+v", job)
		}
		if stored, err := json.Marshal(h.Object()); err != nil || strings.Contains(string(stored), "hunter2") {
			t.Errorf("the Host has the image's credentials: %s, %v", stored, err)
		}
		l.Coordinator.Kill()
		l.Coordinator.Start()
		job := s.reach(t, lease.InstallWriting)
		if bmc.MediumURL() != "" {
			t.Error("it may write, with the medium still in")
		}
		bootServer(l, s.ticket).wantRefused(t, lease.InstallWriting, "spent")
		if r := l.CoordinatorCommand("host", "power", "off", h.Name); r.ExitCode != 1 {
			t.Errorf("a power-off during the write: %+v", r)
		}
		s.startSystem(t, h, job)
		l.WaitCondition(h, v1alpha1.Available, v1alpha1.ReasonAvailable)
		if exitCode() != 0 {
			t.Error("the command failed")
		}
	})
	step(t, "a host in use is refused", func() {
		m := l.CreateMachine("m")
		l.WaitRunning(m)
		wantFailure("in use by Machine")
		h.PowerOff()
		l.DeleteMachine(m)
		l.WaitGone(m)
	})
	step(t, "a rescue that fails leaves the enrolment, and lists the disks", func() {
		before, s := h.Object().Spec, byHand("first")
		s.reach(t, lease.InstallDownloading)
		s.request.Problem, s.request.Disks = "two disks match", []lease.Disk{{Name: "sda"}, {Name: "sdb"}}
		s.reach(t, lease.InstallDownloading)
		waitEnd("two disks match")
		if now := h.Object().Spec; now.EnrollmentID != before.EnrollmentID || now.JournalID != before.JournalID || now.Binding == nil || len(now.Installation.Disks) != 2 {
			t.Errorf("the Host has %+v", now)
		}
	})
	step(t, "a rescue ends the released binding with no cleaning, and revokes the old key", func() {
		s := byHand("second")
		if !s.reach(t, lease.InstallDownloading).SecureErase {
			t.Error("the new system would lose clean.erase: secure")
		}
		job := s.reach(t, lease.InstallWriting)
		h.Agent.Start()
		h.WaitLog("revoked for good", 1)
		h.Agent.Kill()
		s.startSystem(t, h, job)
		l.WaitPhase(h, v1alpha1.PhaseInUse) // the test's disk still has the old kubelet's files
		l.WantRan(h, lab.DeprovisionHook, 0)
	})
}
