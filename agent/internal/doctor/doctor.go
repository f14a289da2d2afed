// Package doctor finds out why a host cannot take part. It changes nothing, and
// each fault comes with its remedy.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/power/ownbmc"
	"github.com/hostlease/hostlease/agent/internal/status"
	"github.com/hostlease/hostlease/agent/internal/system"
	"github.com/hostlease/hostlease/bmc"
	"github.com/hostlease/hostlease/lease"
)

const (
	logoutLimit = 5 * time.Second
	bmcLimit    = 15 * time.Second
	skewLimit   = time.Minute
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

func checkBMC(ctx context.Context, c *config.Config) (Verdict, string) {
	if err := ownbmc.Usable(c.BMC, c.Root); err != nil {
		return OK, err.Error()
	}
	target, err := c.BMC.Resolve()
	if err != nil {
		return Failed, err.Error()
	}
	ctx, cancel := context.WithTimeout(ctx, bmcLimit)
	defer cancel()
	var info bmc.Info
	conn, err := bmc.Open(ctx, target)
	if err == nil {
		if info, err = conn.Info(ctx); err == nil {
			err = ownbmc.Prove(c.BMC, c.Root, info)
		}
		_ = ownbmc.Logout(ctx, conn, logoutLimit) // it expires
	}
	switch err = ownbmc.Explain(target.Address, ownbmc.ConfigKeys, err); {
	case errors.Is(err, bmc.ErrNoDevice), errors.Is(err, bmc.ErrUnproven):
		return Warning, err.Error()
	case err != nil:
		return Failed, err.Error()
	case info.Health == bmc.Critical:
		return Failed, "it reports a critical fault, so the host takes no Machine; see the BMC's event log, or set spec.ignoreBMCHealth on the Host"
	}
	return OK, fmt.Sprintf("%s is this server's, and says that it is %s", target.Address, info.Power)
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
