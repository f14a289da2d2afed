package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/power/fence"
	"github.com/hostlease/hostlease/agent/internal/power/ownbmc"
	"github.com/hostlease/hostlease/bmc"
)

const logoutLimit, bmcLimit = 5 * time.Second, 15 * time.Second

func checkFence(ctx context.Context, c *config.Config) (Verdict, string) {
	if len(c.Fence) == 0 {
		return OK, "the list names no other host, so this agent powers none"
	}
	problems := make([]string, len(c.Fence))
	var running sync.WaitGroup
	for i, entry := range c.Fence {
		running.Go(func() {
			if heard := (&fence.Link{Entry: entry}).Check(ctx); heard.Problem != "" {
				problems[i] = entry.Host + ": " + heard.Problem
			}
		})
	}
	running.Wait()
	if problems = slices.DeleteFunc(problems, func(p string) bool { return p == "" }); len(problems) > 0 {
		return Failed, strings.Join(problems, "; ") + "; check those entries of fence, and the route to the BMCs"
	}
	return OK, fmt.Sprintf("%d of %[1]d BMCs answer; each Host's condition Fenceable says whether the entry's name and BMC are right", len(c.Fence))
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
