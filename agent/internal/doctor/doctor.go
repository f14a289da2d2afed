// Package doctor finds out why a host cannot take part. It changes nothing, and
// each fault comes with its remedy.
package doctor

import (
	"context"
	"sync"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/status"
	"github.com/hostlease/hostlease/agent/internal/system"
	"github.com/hostlease/hostlease/lease"
)

// Verdict is how a check came out.
type Verdict string

// The verdicts. The agent can work in spite of a Warning.
const (
	OK      Verdict = "ok"
	Warning Verdict = "warning"
	Failed  Verdict = "FAILED"
)

// Finding is the result of one check.
type Finding struct {
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
}

type check func(context.Context, *config.Config) (Verdict, string)

// Examine runs all checks at once, and returns them in a fixed order.
func Examine(ctx context.Context, c *config.Config) []Finding {
	checks := []struct {
		name string
		run  check
	}{
		{"config", checkConfig}, {"state", checkState}, {"credentials", checkCredentials}, {"clock", checkClock},
		{"etcd", checkEtcd}, {"BMC", checkBMC}, {"fence", checkFence}, {"tools", system.Pick(c.System(), checkTools, needNoTools)}, {"cleaning", checkCleaning}, {"image", checkImage}, {"agent", checkAgent},
	}
	findings := make([]Finding, len(checks))
	var running sync.WaitGroup
	for i, check := range checks {
		running.Go(func() {
			verdict, detail := check.run(ctx, c)
			findings[i] = Finding{check.name, verdict, detail}
		})
	}
	running.Wait()
	return findings
}

func checkAgent(_ context.Context, c *config.Config) (Verdict, string) {
	s, err := status.Ask(c.StateDir)
	switch {
	case err != nil:
		return Warning, err.Error()
	case s.Problem != "":
		return Failed, s.Problem
	case s.State == lease.InUse || s.State == lease.CleaningFailed || s.State == lease.ProvisioningFailed:
		return Warning, s.Message
	}
	return OK, "running, and " + string(s.State)
}
