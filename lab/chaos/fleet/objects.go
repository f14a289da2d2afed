package fleet

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/chaos/history"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

// CASecret names the Secret that holds the CA.
const CASecret = "hostlease-ca"

// storedCA is nil unless the Secret is there to stay.
func (f *Fleet) storedCA() []byte {
	if secret := lab.Get[corev1.Secret](f.Lab, CASecret); secret != nil && secret.DeletionTimestamp == nil {
		return secret.Data[corev1.TLSCertKey]
	}
	return nil
}

// HasItsCA says that the Secret holds the CA that the fleet started with.
func (f *Fleet) HasItsCA() bool { return bytes.Equal(f.storedCA(), f.ca) }

// Overlook keeps the operator from a Host or a Machine until notice, so that a slip has time to do harm.
func (f *Fleet) Overlook(name string) (notice func()) {
	add := func(n int) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.overlooked[name] += n
	}
	add(1)
	return func() { add(-1) }
}

// Overlooked says that Overlook holds for the name.
func (f *Fleet) Overlooked(name string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.overlooked[name] > 0
}

// Manifest is the file with the server's Host, as its operator keeps it in git.
func (s *Server) Manifest() string { return s.File("host.yaml") }

func (s *Server) writeManifest() {
	text := fmt.Appendf(nil, "{apiVersion: %s, kind: Host, metadata: {name: %s, labels: {%s: %s}}, spec: {fencer: %t}}\n",
		v1alpha1.GroupVersion, s.Name, RoleLabel, s.Role, s.Role == fencer)
	s.fleet.Must(os.WriteFile(s.Manifest(), text, 0o644))
}

// Apply applies the Manifest.
func (s *Server) Apply() lab.Result { return s.fleet.Kubectl("apply", "--filename="+s.Manifest()) }

// enrolment counts a server's retirements, and those that came before its last enrolment.
type enrolment struct{ retirements, redeemed atomic.Int64 }

// Retire runs 'host retire' with the flags.
func (s *Server) Retire(flags ...string) {
	defer s.retirements.Add(1)
	s.fleet.Note(history.Retire, s.Name, fmt.Sprint(flags))
	result := s.fleet.CoordinatorCommand(append([]string{"host", "retire", s.Name, "--yes", "--wait=0s"}, flags...)...)
	s.fleet.Note(history.Traffic, s.Name, "host retire: "+result.Stdout+result.Stderr)
}

// Retired says that the server's key may have been revoked.
func (s *Server) Retired() bool { return s.retirements.Load() > s.redeemed.Load() }

// Enrol gives the server a Host and new files. It can fail under a fault.
func (s *Server) Enrol() error {
	retirements := s.retirements.Load()
	result := s.Apply()
	if result.ExitCode == 0 {
		result = s.fleet.CoordinatorCommand("enroll", s.Name, "--out="+filepath.Dir(s.EnrolledDir()), "--advertise-url=https://"+s.Link.Address())
	}
	if result.ExitCode != 0 {
		return errors.New(result.Stderr)
	}
	s.Install(s.EnrolledDir())
	s.redeemed.Store(retirements)
	return nil
}
