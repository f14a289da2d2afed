package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/gates"
	"github.com/hostlease/hostlease/agent/internal/inventory"
	"github.com/hostlease/hostlease/agent/internal/origin"
	"github.com/hostlease/hostlease/agent/internal/power/ownbmc"
	"github.com/hostlease/hostlease/agent/internal/status"
	"github.com/hostlease/hostlease/lease"
	"github.com/hostlease/hostlease/systemd"
)

// awaitingApproval is the state of an agent that has no report to make.
const awaitingApproval lease.State = "awaitingApproval"

// awaitBoardApproval returns once the state folder is this server's, or ctx has ended. Until
// then the disk may be a copy, so the agent leaves its journal alone and takes no lease.
func awaitBoardApproval(ctx context.Context, c *config.Config, log *slog.Logger) error {
	foreign := origin.Check(c)
	if !errors.Is(foreign, origin.ErrOtherServer) || c.Etcd.Plain() {
		return foreign
	}
	var board status.Board
	shown := status.Status{Name: c.Name, State: awaitingApproval, Problem: foreign.Error(), Version: status.Version()}
	board.Post(shown)
	stop, err := serveStatus(&board, c)
	if err != nil {
		return err
	}
	defer stop()
	log.Warn("Running nothing until this server is approved", "problem", shown.Problem)
	systemd.NotifyReady()
	for pause := (backoff{}); errors.Is(origin.Check(c), origin.ErrOtherServer); {
		why := askGates(ctx, c)
		if why == nil {
			if why = origin.Accept(c); why == nil {
				log.Info("This server is approved")
				break
			}
			why = stateDirError(c.StateDir, why)
		}
		if why.Error() != shown.Message && ctx.Err() == nil {
			shown.Message = why.Error()
			log.Warn("Not approved", "problem", shown.Message)
			systemd.NotifyStatus(string(shown.State) + ": " + shown.Message)
		}
		board.Post(shown)
		systemd.FeedWatchdog()
		pause.start()
		select {
		case <-pause.over:
		case <-ctx.Done():
			return nil
		}
	}
	return origin.Check(c)
}

// askGates returns nil only if a gate has said yes.
func askGates(ctx context.Context, c *config.Config) error {
	credentials, err := namedTLS(c)()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(lease.AsNewBoard(ctx, ownbmc.Server(c.Root), inventory.MachineID(c.Root)), time.Minute)
	defer cancel()
	learnt, _ := gates.Load(c) // the configured addresses remain
	var refusal, ignored, failure error
	for answer := range lease.Survey(ctx, gates.All(c, learnt), credentials, c.Name) {
		_, refused := errors.AsType[lease.Refusal](answer.Err)
		switch {
		case answer.BoardApproved:
			return nil
		case refused:
			refusal = answer.Err
		case answer.Err == nil:
			ignored = errors.New("there is no gate that can approve a mainboard; upgrade the coordinator, or " + origin.ByHand(c))
		default:
			failure = fmt.Errorf("no gate answers: %w", answer.Err)
		}
	}
	return cmp.Or(refusal, ignored, failure, errors.New("no gate is known"))
}
