package agent_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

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
