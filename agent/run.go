// Package agent runs on each host. It bids for a Machine while the host is
// free, and provisions and cleans the host when the coordinator orders it.
//
// Every order is in the journal before any work starts, and stopping the agent
// ends none of that work. docs/reference/agent.md is its manual.
package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/hostlease/hostlease/agent/internal/cleaning/cleanup"
	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/decide"
	"github.com/hostlease/hostlease/agent/internal/gates"
	"github.com/hostlease/hostlease/agent/internal/imaging/install"
	"github.com/hostlease/hostlease/agent/internal/inventory"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/agent/internal/origin"
	"github.com/hostlease/hostlease/agent/internal/power/fence"
	"github.com/hostlease/hostlease/agent/internal/power/ownbmc"
	"github.com/hostlease/hostlease/agent/internal/renew"
	"github.com/hostlease/hostlease/agent/internal/status"
	"github.com/hostlease/hostlease/agent/internal/steps"
	"github.com/hostlease/hostlease/lease"
)

// Run runs the agent that the config file describes until ctx ends. It returns
// an error only if the agent cannot start.
//
// Its helper processes are copies of the calling executable,
// whose main function must begin with [RunHelper].
func Run(ctx context.Context, configFile string, log *slog.Logger) error {
	c, err := config.Load(configFile)
	if err != nil {
		return err
	}
	if err := c.CheckHooks(); err != nil {
		return err
	}
	if _, err := c.TLS(); err != nil {
		return err
	}
	lock, err := lockStateDir(c.StateDir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := awaitBoardApproval(ctx, c, log); err != nil || ctx.Err() != nil {
		return err
	}
	if err := install.Finish(ctx, c, log); err != nil || ctx.Err() != nil {
		return err
	}
	if err := origin.Note(c); err != nil {
		log.Warn("A copy of this disk could pass for this host until the agent's next start", "error", stateDirError(c.StateDir, err))
	}
	learnt, err := gates.Load(c)
	if err != nil {
		log.Warn("The gate's learnt addresses are lost", "error", err)
	}
	route, err := lease.NewRoute(gates.All(c, learnt), namedTLS(c))
	if err != nil {
		return err
	}
	defer route.Client().Close()

	log.Info("Starting", "name", c.Name, "version", status.Version(), "root", c.Root, "stateDir", c.StateDir, "etcd", gates.All(c, learnt))
	if !c.BMC.Remote() && c.BMC.Username+c.BMC.PasswordFile != "" {
		log.Warn("bmc.username and bmc.passwordFile are not used, since bmc.address is no address")
	}
	l, err := newLoop(c, route, learnt, log)
	if err != nil {
		return err
	}
	stopStatus, err := serveStatus(&l.board, c)
	if err != nil {
		return err
	}
	defer stopStatus()

	var beside sync.WaitGroup
	beside.Go(func() { l.presence.Run(ctx) })
	beside.Go(func() {
		route.Run(ctx, l.presence, func(url string) { log.Info("Going on to another address of the gate", "url", url) })
	})
	beside.Go(func() { renew.Run(ctx, c.Etcd, l.presence, log) })
	beside.Go(func() { l.bmc.Run(ctx) })
	beside.Go(func() { l.fencer.Run(ctx) })
	l.run(ctx)
	beside.Wait()
	log.Info("Stopped; what runs on the host goes on")
	return nil
}

// namedTLS lets the gate tell whose handshake has failed.
func namedTLS(c *config.Config) func() (*tls.Config, error) {
	return func() (*tls.Config, error) {
		credentials, err := c.TLS()
		lease.NameInHello(credentials, c.Name)
		return credentials, err
	}
}

// serveStatus answers the status command and the probes until stop is called.
func serveStatus(board *status.Board, c *config.Config) (stop func(), _ error) {
	stopSocket, err := board.ServeSocket(c.StateDir)
	if err != nil {
		return nil, stateDirError(c.StateDir, err)
	}
	if c.ListenAddress == "" {
		return stopSocket, nil
	}
	stopProbes, err := board.ServeProbes(c.ListenAddress, c.LeaseTTL+time.Minute)
	if err != nil {
		stopSocket()
		return nil, err
	}
	return func() { stopProbes(); stopSocket() }, nil
}

func lockStateDir(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, stateDirError(dir, err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if held, err := lock.TryLock(); err != nil {
		return nil, stateDirError(dir, err)
	} else if !held {
		return nil, fmt.Errorf("another agent is running on stateDir %s; stop it, or give this one a stateDir of its own", dir)
	}
	return lock, nil
}

func stateDirError(dir string, err error) error {
	return fmt.Errorf("use stateDir %s: %w; it must be a folder with free space that this user can write", dir, err)
}

// newLoop takes up where the journal left off, and starts no work yet.
func newLoop(c *config.Config, route *lease.Route, learnt []string, log *slog.Logger) (*loop, error) {
	l := &loop{config: c, log: log, route: route, journal: journal.In(c.StateDir), inventory: inventory.Gather(c.Root)}
	l.presence = lease.NewPresence(route.Client(), c.Name, c.LeaseTTL)
	if !c.Etcd.Plain() {
		l.gates = &lease.Gates{URLs: learnt}
	}
	l.fencer, l.server, l.machineID = fence.New(c, log), ownbmc.Server(c.Root), inventory.MachineID(c.Root)
	l.facts.HasProvisionHook, l.facts.HasDeprovisionHook = c.Hooks.Provision != "", c.Hooks.Deprovision != ""
	l.facts.HoldsBMCPasswords = c.HoldsBMCPasswords()
	var err error
	if l.host, err = cleanup.New(c.Root, c.Clean.KeepPaths); err != nil {
		return nil, err
	}
	if l.steps, err = steps.New(c, l.host); err != nil {
		return nil, stateDirError(c.StateDir, err)
	}
	l.facts.Journal, l.facts.Damage = l.journal.Load()
	if errors.Is(l.facts.Damage, journal.ErrAbsent) {
		l.facts.Journal.ID, l.facts.Damage = fresh().Journal, nil
		if err := l.journal.Save(l.facts.Journal); err != nil {
			return nil, stateDirError(c.StateDir, err)
		}
	}
	l.facts.Journal = decide.OnStart(l.facts.Journal, bootID())
	l.bmc, l.facts.AwaitingBMC = ownbmc.NewMonitor(c.BMC, c.Root, log), true
	l.versions = ownbmc.UnreadVersions(c.BMC)
	if err := ownbmc.Usable(c.BMC, c.Root); err != nil {
		l.facts.BMC, l.facts.AwaitingBMC = lease.BMC{State: lease.BMCAbsent, Problem: err.Error()}, false
	}
	l.watchBIOS()
	l.dropSpentBootstrap()
	l.lookForTenants()
	l.readAddresses()
	l.lookAtSystem()
	l.measureRoom()
	l.keepReserve()
	l.publish()
	return l, nil
}
