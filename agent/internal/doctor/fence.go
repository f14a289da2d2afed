package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/power/fence"
)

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
