package agent_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/hostlease/hostlease/agent/internal/status"
	"github.com/hostlease/hostlease/lease"
)

// A released coordinator sees no second nonce, and uses the host's own inbox.
func TestAFencerTakesOrdersFromEitherInbox(t *testing.T) {
	r := newRig(t)
	brokenBMC := httptest.NewTLSServer(http.NotFoundHandler())
	defer brokenBMC.Close()
	r.write("password", "secret")
	r.settings = fmt.Sprintf("fence: [{host: other, address: 'redfish://%s', username: u, passwordFile: %s, insecureSkipVerify: true}]\n",
		brokenBMC.Listener.Addr(), r.path("password"))
	r.start()
	for id, shared := range map[lease.RequestID]bool{"own": false, "shared": true} {
		before := r.await("the BMC's check", func(got lease.Report) bool { return got.Fencer.Targets[0].State != "" }).Report
		var seen lease.Agent
		r.until("the attempt to fail", func() bool {
			seen = r.mirror.Agent(hostName)
			attempt := seen.Report.Fencer.Targets[0].Attempt
			if to := seen; attempt.ID != id && !seen.FencerBusy() {
				if shared {
					to.Report = &lease.Report{Nonce: seen.Report.Nonce}
				}
				r.must(r.mirror.Send(t.Context(), hostName, to, lease.FenceOrder{Request: id, Target: "other", Action: lease.ActionOff}))
			}
			return attempt.ID == id && attempt.Outcome == lease.Failed
		})
		if after := seen.Report; (after.Nonce != before.Nonce) != shared || (after.Fencer.Nonce != before.Fencer.Nonce) == shared {
			t.Errorf("an order in the %s inbox spent the wrong nonce", id)
		}
	}
}

// A fencer that lost power in the middle of a cycle would leave the other host off.
func TestAFencerTakesNoOrderWhileItPowersItselfOff(t *testing.T) {
	for name, answer := range map[string]int{"accepted": http.StatusNoContent, "refused": http.StatusBadRequest} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			answers := make(chan int, 1)
			r.startFencerWithOwnBMC(answers)
			seen := r.order(lease.PowerOrder{OneShot: lease.OneShot{Request: "own", Expires: time.Now().Add(time.Hour)}, Action: lease.ActionOff})
			r.must(r.mirror.Send(t.Context(), hostName, seen, lease.FenceOrder{Request: "fence", Target: "other", Action: lease.ActionCycle}))
			r.wantNoAttempt("before its BMC answered")

			answers <- answer
			r.await("the BMC's answer", func(got lease.Report) bool { return got.Request.Outcome != lease.Running })
			if answer == http.StatusNoContent {
				r.wantNoAttempt("after its BMC accepted")
			} else {
				r.await("the attempt", func(got lease.Report) bool { return got.Fencer.Targets[0].Attempt.ID == "fence" })
			}
		})
	}
}

// startFencerWithOwnBMC has that BMC answer each command with the next status in answers.
func (r *rig) startFencerWithOwnBMC(answers <-chan int) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch request.URL.Path {
		case "/own":
			fmt.Fprint(w, `{"SerialNumber":"S1","PowerState":"On","Actions":{"#ComputerSystem.Reset":{"target":"/reset"}}}`)
		case "/reset":
			select {
			case answer := <-answers:
				w.WriteHeader(answer)
			case <-r.Context().Done():
			}
		default:
			fmt.Fprint(w, "{}")
		}
	}))
	r.startWithBMCs(server)
	r.await("its BMC", func(got lease.Report) bool { return got.BMC.State == lease.BMCReady })
}

// wantNoAttempt first sends a notice, which reaches the agent after every earlier order.
func (r *rig) wantNoAttempt(when string) {
	r.Helper()
	r.must(r.mirror.Ignore(r.Context(), hostName, r.mirror.Agent(hostName), when))
	r.until("the notice to arrive", func() bool { return strings.Contains(r.log.String(), when) })
	now, err := status.Ask(r.path("state"))
	r.must(err)
	if attempt := now.Fencer.Targets[0].Attempt; attempt.ID != "" {
		r.Fatalf("%s, the fencer took the order: %+v", when, attempt)
	}
}

// startWithBMCs starts an agent whose own BMC is the server's /own, and which fences its /other.
func (r *rig) startWithBMCs(server *httptest.Server) {
	r.Cleanup(server.Close)
	r.write("password", "secret")
	r.write("root/sys/class/dmi/id/product_serial", "S1")
	login := fmt.Sprintf("username: u, passwordFile: %s, insecureSkipVerify: true", r.path("password"))
	r.settings = fmt.Sprintf("bmc: {address: 'redfish+%[1]s/own', %[2]s}\nfence: [{host: other, address: 'redfish+%[1]s/other', %[2]s}]\n", server.URL, login)
	r.start()
}
