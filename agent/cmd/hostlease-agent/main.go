// Command hostlease-agent offers the host that it runs on to Kubernetes Machines.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/hostlease/hostlease/agent"
	"github.com/hostlease/hostlease/agent/internal/cli"
)

func main() {
	agent.RunHelper()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(cli.Main(ctx, os.Args[1:], os.Stdout, os.Stderr))
}
