// Command hostlease-coordinator maps agents' leases to Machines.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/hostlease/hostlease/coordinator/internal/cli"
	"github.com/hostlease/hostlease/coordinator/internal/serve"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := cli.Main(ctx, os.Args[1:], serve.Command)
	stop()
	os.Exit(status)
}
