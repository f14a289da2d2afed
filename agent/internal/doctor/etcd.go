package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hostlease/hostlease/agent/internal/clock"
	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/gates"
	"github.com/hostlease/hostlease/lease"
)

const skewLimit = time.Minute

// checkEtcd tries every address that the agent would. One that admits the host is enough.
func checkEtcd(ctx context.Context, c *config.Config) (Verdict, string) {
	credentials, err := c.TLS()
	if verdict, _ := checkCredentials(ctx, c); err != nil || verdict == Failed {
		return Failed, "not tried; mend the credentials first"
	}
	learnt, damage := gates.Load(c)
	urls := gates.All(c, learnt)
	verdict, details := Failed, make([]string, len(urls))
	var skew time.Duration
	for answer := range lease.Survey(ctx, urls, credentials, c.Name) {
		if answer.Err == nil {
			verdict = OK
		}
		if gateTime, known := answer.Clock.Now(); known {
			skew = clock.Now().Sub(gateTime).Abs()
		}
		details[slices.Index(urls, answer.URL)] = describe(answer, slices.Contains(c.Etcd.Endpoints, answer.URL))
	}
	switch {
	case verdict == Failed:
		details = append(details, "check etcd.endpoints, that etcd runs, and the firewall")
	case skew > skewLimit:
		verdict = Warning
		details = append(details, fmt.Sprintf("this host's clock is %s off the gate's, and one-shot orders go by it; set the clock", skew.Round(time.Minute)))
	case damage != nil:
		verdict = Warning
	}
	if damage != nil {
		details = append(details, damage.Error())
	}
	return verdict, strings.Join(details, "; ")
}

func describe(a lease.Answer, configured bool) string {
	where := a.URL
	if !configured {
		where += " (learnt)"
	}
	if refusal, ok := errors.AsType[lease.Refusal](a.Err); ok {
		return where + ": " + refusal.Error()
	}
	if a.Err != nil {
		return fmt.Sprintf("%s does not answer: %v", where, a.Err)
	}
	return where + " answers"
}
