package fleet

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hostlease/hostlease/lab/chaos/history"
	"github.com/hostlease/hostlease/lab/internal/redfish"
)

// supply is a server's power. The lock keeps a start of its agent from crossing a power-off.
type supply struct {
	power sync.Mutex
	off   bool
	// BMCDelay is added to each of the BMC's answers.
	BMCDelay atomic.Int64
}

func (s *Server) wireBMC() {
	s.Chassis.Redfish.OnPower(s.switchPower)
	s.Chassis.Redfish.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPost {
			s.fleet.trapFencers()
		}
		time.Sleep(time.Duration(s.BMCDelay.Load()))
		return false
	})
}

func (s *Server) switchPower(on bool) {
	s.power.Lock()
	defer s.power.Unlock()
	if s.off = !on; on {
		s.fleet.Note(history.BMCOn, s.Name, "")
		return
	}
	s.fleet.Note(history.BMCOff, s.Name, "")
	s.fleet.Note(history.PowerCut, s.Name, "")
	s.PowerOff()
}

// Off reports whether the BMC has cut the server's power.
func (s *Server) Off() bool {
	s.power.Lock()
	defer s.power.Unlock()
	return s.off
}

// PressButton starts the server with no fencer.
func (s *Server) PressButton() {
	s.Chassis.Redfish.Edit(redfish.SystemPath, func(system redfish.Resource) {
		system["PowerState"] = "On"
		s.switchPower(true)
	})
}

// trap holds the fencers that were caught in mid-order.
type trap struct {
	sync.Mutex
	set    bool
	caught map[*Server]bool
}

// PauseFencersInMidOrder freezes each agent that is working on an order for another host, until resume.
func (f *Fleet) PauseFencersInMidOrder() (resume func()) {
	f.trap.Lock()
	defer f.trap.Unlock()
	f.trap.set, f.trap.caught = true, map[*Server]bool{}
	return func() {
		f.trap.Lock()
		defer f.trap.Unlock()
		f.trap.set = false
		for s := range f.trap.caught {
			s.Agent.Resume()
		}
	}
}

func (f *Fleet) trapFencers() {
	f.trap.Lock()
	defer f.trap.Unlock()
	if !f.trap.set {
		return
	}
	for _, s := range f.Servers {
		log := s.Agent.Log()
		if !f.trap.caught[s] && strings.LastIndex(log, "Powering another host") > max(strings.LastIndex(log, "The attempt has ended"), strings.LastIndex(log, "msg=Starting")) {
			f.trap.caught[s] = true
			f.Note(history.FencerPaused, s.Name, "")
			s.Agent.Pause()
		}
	}
}
