package fence

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hostlease/hostlease/agent/internal/medium"
	"github.com/hostlease/hostlease/agent/internal/power/fence/mediaserver"
	"github.com/hostlease/hostlease/bmc"
	"github.com/hostlease/hostlease/lease"
)

const (
	// changeLimit is for one change to a slot or to the boot override.
	changeLimit = 2 * time.Minute
	// From the power-on, a BMC has fetchLimit for its first request. From then
	// on the server has bootLimit for each next read, and after the last to call the gate.
	fetchLimit = 5 * time.Minute
	bootLimit  = 20 * time.Minute
	// loadedShare of a medium is more than firmware, boot loader and kernel read without the initrd.
	loadedShare = 0.6

	byHand = "write a ticket with 'host install --ticket-out', and boot the medium of 'hostlease-agent iso'"
)

var errExpired = errors.New("the ticket expired before the server was started; check the clocks, and order it again")

// install is one InstallOrder in progress.
type install struct {
	*installer
	lease.InstallOrder
	job  *job
	link *Link

	heard lease.Target
	step  lease.InstallStep
	offer *mediaserver.Offer
}

// run answers only once the medium was taken back, or could not be.
func (i *install) run() lease.Target {
	ctx, cancel := context.WithDeadlineCause(i.job.stopped, i.Ticket.Expires, errExpired)
	defer cancel()
	i.heard.Host = i.Target
	failure := i.bootFromMedium(ctx)
	if failure == nil {
		failure = i.watch(ctx)
	} else if ctx.Err() != nil {
		failure = context.Cause(ctx)
	}
	if errors.Is(failure, errEjected) {
		failure = nil
	}
	var stayed error
	// An EjectOrder is also for the medium of an earlier process.
	if ejected := failure == nil; i.link.placed != nil || ejected {
		i.heard, stayed = i.takeBack(i.job, i.link, ejected)
	}
	if i.offer != nil {
		i.offer.Close()
	}
	i.heard.Attempt = MediaResult(i.Request, concealed(failure), stayed)
	return i.heard
}

func (i *install) reach(step lease.InstallStep) {
	i.step = step
	heard := i.heard
	heard.Step = step
	i.post(heard)
}

func (i *install) bootFromMedium(ctx context.Context) error {
	address, err := bmc.ParseAddress(i.link.Entry.Address)
	if err != nil {
		return err
	}
	if !address.IsRedfish() {
		i.heard = i.link.Check(ctx)
		return errors.New("IPMI has no virtual media; give the fencer a redfish:// address, or " + byHand)
	}
	if err := i.withMedia(ctx, i.checkSlots); err != nil {
		return err
	}
	i.reach(lease.InstallBuilding)
	file, err := i.build(ctx)
	if err != nil {
		return fmt.Errorf("the fencer cannot build the medium: %w", err)
	}
	if i.offer, err = i.server.Offer(ctx, file, address.Host()); err != nil {
		file.Close()
		return err
	}
	i.reach(lease.InstallInserting)
	return i.withMedia(ctx, func(ctx context.Context, conn bmc.Conn, media bmc.VirtualMedia) error {
		if err := i.insert(ctx, media); err != nil {
			return err
		}
		i.heard.Power = ""
		i.reach(lease.InstallBooting)
		return i.boot(ctx, conn, media)
	})
}

// withMedia proves whose BMC it is, in the session that then acts.
func (i *install) withMedia(ctx context.Context, use func(context.Context, bmc.Conn, bmc.VirtualMedia) error) (err error) {
	i.heard = i.link.visit(ctx, func(conn bmc.Conn, info bmc.Info) {
		if bmc.Prove(info, bmc.Identity{Serial: i.Ticket.Serial}) != nil {
			err = fmt.Errorf("the BMC shows serial number %.40q and SKU %.40q, not %.40q; correct the Host's serial number, or the BMC's address", info.Serial, info.SKU, i.Ticket.Serial)
			return
		}
		var media bmc.VirtualMedia
		if media, err = bmc.MediaOf(conn); err == nil {
			err = use(ctx, conn, media)
		}
	})
	switch {
	case i.heard.Problem != "":
		return errors.New(i.heard.Problem)
	case i.step == lease.InstallBooting:
		i.heard.Power = "" // it was read before the change
	case errors.Is(err, bmc.ErrUnlicensed):
		return errors.New("the BMC's virtual media needs a licence; install one, or " + byHand)
	case errors.Is(err, bmc.ErrUnsupported):
		return errors.New("the BMC has no virtual CD drive that takes an image; enable or license virtual media, or " + byHand)
	}
	return err
}

// checkSlots spares a build that could not be used.
func (i *install) checkSlots(ctx context.Context, _ bmc.Conn, media bmc.VirtualMedia) error {
	ctx, cancel := context.WithTimeout(ctx, changeLimit)
	defer cancel()
	slots, err := media.Slots(ctx)
	for _, s := range slots {
		if _, ours := readName(s.File()); s.Inserted && !ours && !i.link.placed.holds(s) {
			return bmc.Occupied(s)
		}
	}
	return err
}

// build returns a file that has no name, so that no crash leaves it behind.
func (i *install) build(ctx context.Context) (*os.File, error) {
	select {
	case i.building <- struct{}{}:
		defer func() { <-i.building }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	defer i.sweep()
	out := filepath.Join(i.scratch, "medium.iso")
	if err := os.MkdirAll(i.scratch, 0o700); err != nil {
		return nil, err
	}
	if err := medium.Build(ctx, i.root, i.Ticket, out); err != nil {
		return nil, err
	}
	return os.Open(out)
}

// insert comes before the override, since only the medium's name records the earlier one.
func (i *install) insert(ctx context.Context, media bmc.VirtualMedia) error {
	ctx, cancel := context.WithTimeout(ctx, changeLimit)
	defer cancel()
	if err := i.link.removeMedia(ctx, media, i.job.guard, true); err != nil {
		return fmt.Errorf("an earlier installation's medium is still inserted: %w", err)
	}
	earlier, err := media.Override(ctx)
	if err == nil {
		err = i.job.guard.check(ctx)
	}
	if err != nil {
		return err
	}
	placed := &placement{file: newName(earlier), earlier: earlier}
	i.link.placed = placed
	slot, err := media.Insert(ctx, i.offer.Publish(placed.file))
	placed.slot = slot.Path
	reads := i.offer.Reads()
	switch {
	case err == nil, errors.Is(err, bmc.ErrOccupied), errors.Is(err, bmc.ErrUnsupported), errors.Is(err, bmc.ErrUnauthorized), errors.Is(err, bmc.ErrUnreachable):
		return err
	case reads.Last.IsZero():
		return fmt.Errorf("%w. It said: %w", neverFetched(reads), err)
	}
	return fmt.Errorf("the BMC reached the medium, but did not insert it: %w", err)
}

// boot sets the override while the server is off, since some BMCs refuse it during a self-test.
func (i *install) boot(ctx context.Context, conn bmc.Conn, media bmc.VirtualMedia) error {
	power := func(a bmc.Action) error {
		ctx, cancel := context.WithTimeout(ctx, i.fencer.limit)
		defer cancel()
		return bmc.Change(ctx, &guarded{Switch: conn, order: order{guard: i.job.guard}}, a, nil)
	}
	if err := power(bmc.TurnOff); err != nil {
		return fmt.Errorf("the server was not turned off: %w", err)
	}
	bounded, cancel := context.WithTimeout(ctx, changeLimit)
	defer cancel()
	err := i.job.guard.check(bounded)
	if err == nil {
		i.link.placed.overridden = true
		err = media.BootMedium(bounded)
	}
	if err != nil {
		return fmt.Errorf("the server is off, and was not set to boot from the medium: %w", err)
	}
	if err := power(bmc.TurnOn); err != nil {
		return fmt.Errorf("the server was not turned on: %w", err)
	}
	return nil
}

// watch returns why the install has ended, and meanwhile keeps the report fresh.
func (i *install) watch(ctx context.Context) error {
	started := time.Now()
	for due := time.After(0); ; due = time.After(i.fencer.interval) {
		select {
		case <-ctx.Done():
			if cause := context.Cause(ctx); !errors.Is(cause, errExpired) {
				return cause
			}
			return diagnose(i.offer.Reads())
		case <-due:
		}
		if reads := i.offer.Reads(); stalled(reads, started, time.Now()) {
			return diagnose(reads)
		}
		if heard := i.link.Check(ctx); ctx.Err() == nil {
			i.heard = heard
			i.reach(i.step)
		}
	}
}

// stalled relies on an EjectOrder, which follows the server's first call at the gate.
func stalled(r mediaserver.Reads, started, now time.Time) bool {
	if r.Last.IsZero() {
		return now.Sub(started) > fetchLimit
	}
	return min(now.Sub(started), now.Sub(r.Last)) > bootLimit
}

func diagnose(r mediaserver.Reads) error {
	switch {
	case r.Last.IsZero():
		return neverFetched(r)
	case r.Share < loadedShare:
		return fmt.Errorf("the server did not boot from the medium, of which it read %.0f%%; look at its console, and check that it boots by UEFI and that Secure Boot trusts the fencer's boot loader", 100*r.Share)
	}
	return errors.New("the server read the medium, but never called the gate; check the Host's spec.network, and look at the server's console")
}

func neverFetched(r mediaserver.Reads) error {
	if r.Stranger.IsValid() {
		return fmt.Errorf("the BMC never fetched the medium, but %s asked for it and was refused; the BMC must reach %s with no NAT or proxy", r.Stranger, r.At)
	}
	return fmt.Errorf("the BMC never fetched the medium; it must reach the fencer at %s over HTTP, so check routes, firewalls and mediaPort", r.At)
}

// concealed takes out a medium's name, which a BMC may echo, and is what keeps its URL secret.
func concealed(err error) error {
	if err == nil || !strings.Contains(err.Error(), namePrefix) {
		return err
	}
	return errors.New(anyName.ReplaceAllString(err.Error(), "the-medium"))
}

func (g Guard) check(ctx context.Context) error {
	if err := g(ctx); err != nil {
		return fmt.Errorf("the command was not sent, since the order may be out of date: %w", err)
	}
	return nil
}
