// Command crowd runs one real agent for each config file that it is given, so
// that thousands fit on one machine. They share nothing but the process.
package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/hostlease/hostlease/agent"
)

func main() {
	agent.RunHelper()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	agents, ctx := errgroup.WithContext(ctx)
	for _, config := range os.Args[1:] {
		agents.Go(func() error { return agent.Run(ctx, config, log.With("host", filepath.Base(filepath.Dir(config)))) })
	}
	err := agents.Wait()
	stop()
	if err != nil {
		log.Error("An agent cannot start", "error", err)
		os.Exit(1)
	}
}
