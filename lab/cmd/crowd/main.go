// Command crowd runs one real agent for each config file that it is given, so
// that thousands fit on one machine. They share nothing but the process.
// With a token in $JOIN_TOKEN, each first joins under the name of its folder.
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
	"github.com/hostlease/hostlease/lease"
)

func main() {
	agent.RunHelper()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	agents, ctx := errgroup.WithContext(ctx)
	for _, config := range os.Args[1:] {
		agents.Go(func() error { return run(ctx, config, log) })
	}
	err := agents.Wait()
	stop()
	if err != nil {
		log.Error("An agent cannot start", "error", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, config string, log *slog.Logger) error {
	name := filepath.Base(filepath.Dir(config))
	if text := os.Getenv("JOIN_TOKEN"); text != "" {
		token, err := lease.ParseToken(text)
		if err == nil {
			err = agent.Join(ctx, token, name, filepath.Dir(config))
		}
		if err != nil {
			return err
		}
	}
	return agent.Run(ctx, config, log.With("host", name))
}
