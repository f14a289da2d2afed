package agent

import (
	"context"

	"github.com/hostlease/hostlease/agent/internal/join"
	"github.com/hostlease/hostlease/lease"
)

// Join enrols a server under a name, with its config in dir, as the command join does.
func Join(ctx context.Context, token lease.Token, name, dir string) error {
	_, err := join.Run(ctx, join.Request{Token: token, Name: name, Dir: dir})
	return err
}
