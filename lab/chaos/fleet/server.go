package fleet

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/hostlease/hostlease/lab/chaos/history"
	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/proxy"
)

// StateSize is how many bytes a state folder holds.
const StateSize = 1 << 20

// Server is a host with a clock, a state disk, a BMC and a way to the gate that
// are its own. A fencer lists all the others.
type Server struct {
	*lab.Host
	Role      Role
	SkewClock func(time.Duration)
	Link      *proxy.Balancer
	Gate      string // the Link's far end

	supply
	enrolment
	fleet   *Fleet
	witness string
}

func (f *Fleet) addServer(name string, role Role) *Server {
	f.T.Helper()
	gate, err := url.Parse(f.LeaseURL())
	f.Must(err)
	s := &Server{Host: f.NewHost(name, lab.InChassis(lab.Redfish)), Role: role, Gate: gate.Host, fleet: f}
	s.Link, err = proxy.Balance(net.JoinHostPort(gate.Hostname(), "0")) // the gate's certificate is for this IP
	f.Must(err)
	f.T.Cleanup(s.Link.Close)
	s.Link.Add(s.Gate)

	s.SkewClock = s.OwnClock()
	s.LimitHooks(HookLimit)
	s.mountState()
	s.witness = s.Witness(history.Witness)
	s.Run(history.Install)
	s.Run(history.Census)
	s.wireBMC()
	s.writeManifest()
	return s
}

// mountState makes the state folder small enough to fill. The mount is in the lab's own namespace.
func (s *Server) mountState() {
	f := s.fleet
	f.Must(os.Mkdir(s.StateDir, 0o700))
	f.Must(syscall.Mount("tmpfs", s.StateDir, "tmpfs", 0, fmt.Sprintf("size=%d,mode=700", StateSize)))
	f.T.Cleanup(func() {
		journal, _ := os.ReadFile(filepath.Join(s.StateDir, "journal.json")) // an agent that never ran has none
		f.Must(os.WriteFile(s.StateDir+"-journal.json", journal, 0o644))
		f.Must(syscall.Unmount(s.StateDir, syscall.MNT_DETACH))
	})
}

// Run has the witness take a step.
func (s *Server) Run(step history.Step) {
	if out, err := exec.CommandContext(s.fleet.T.Context(), "sh", s.witness, string(step)).CombinedOutput(); err != nil {
		s.fleet.T.Fatalf("%s on %s: %v: %s", step, s.Name, err, out)
	}
}
