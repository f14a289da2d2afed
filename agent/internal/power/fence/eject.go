package fence

import (
	"context"
	"crypto/rand"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/hostlease/hostlease/bmc"
	"github.com/hostlease/hostlease/lease"
)

const takeBackPause = 5 * time.Second

// A medium's file name tells any fencer that it is ours, and which override to put back.
// It is all in the name, since some BMCs show no more of a URL.
const namePrefix = "hostlease1-"

var (
	wholeName = regexp.MustCompile(`^` + namePrefix + `(\w*)-(\w*)-[A-Z2-7]{26,}\.iso$`)
	anyName   = regexp.MustCompile(namePrefix + `[\w.-]*`)
	oddLetter = regexp.MustCompile(`\W`)
)

func newName(earlier bmc.Override) string {
	return namePrefix + oddLetter.ReplaceAllString(earlier.Target, "") + "-" + oddLetter.ReplaceAllString(earlier.Enabled, "") + "-" + rand.Text() + ".iso"
}

func readName(file string) (earlier bmc.Override, ours bool) {
	parts := wholeName.FindStringSubmatch(file)
	if parts == nil {
		return earlier, false
	}
	return bmc.Override{Target: parts[1], Enabled: parts[2]}, true
}

// placement is what a process knows of its own medium, even if the BMC shows no name or has lost it.
type placement struct {
	file, slot string
	earlier    bmc.Override
	overridden bool
}

func (p *placement) holds(s bmc.Slot) bool {
	return p != nil && (s.File() == p.file || s.Image == "" && s.Path == p.slot)
}

// takeBack removes this process's medium, and with all, any of Hostlease's. It
// uses up its time before it gives up, so that a repeated order is no busy loop.
func (in *installer) takeBack(j *job, l *Link, all bool) (heard lease.Target, stayed error) {
	ctx, cancel := context.WithTimeout(j.overdue, 2*in.fencer.limit)
	defer cancel()
	for {
		var err error
		now := l.visit(ctx, func(conn bmc.Conn, _ bmc.Info) {
			if media, none := bmc.MediaOf(conn); none == nil {
				err = l.removeMedia(ctx, media, j.guard, all)
			} else if j.order.Verb() == lease.FenceEject { // another fencer may have used Redfish
				err = none
			}
		})
		if now.Problem != "" {
			err = errors.New(now.Problem)
		}
		if err == nil {
			return now, nil
		}
		if stayed == nil || ctx.Err() == nil { // a try that was cut short says less
			heard, stayed = now, concealed(err)
		}
		select {
		case <-ctx.Done():
			return heard, stayed
		case <-time.After(takeBackPause):
		}
	}
}

// removeMedia needs no guard to undo this process's own work. Another's medium may
// be that of a later order.
func (l *Link) removeMedia(ctx context.Context, media bmc.VirtualMedia, guard Guard, all bool) error {
	slots, err := media.Slots(ctx)
	if errors.Is(err, bmc.ErrUnsupported) && (l.placed == nil || l.placed.slot == "") {
		l.placed = nil
		return nil
	} else if err != nil {
		return err
	}
	another := func(s bmc.Slot) bool {
		_, ours := readName(s.File())
		return ours && s.Inserted && !l.placed.holds(s)
	}
	if p := l.placed; p != nil && p.overridden && !slices.ContainsFunc(slots, another) {
		if err := media.RestoreOverride(ctx, p.earlier); err != nil {
			return err
		}
		p.overridden = false
	}
	for _, s := range slots {
		switch {
		case l.placed.holds(s):
			err = media.Eject(ctx, s)
		case all && another(s):
			err = removeAnother(ctx, media, guard, s)
		case all && s.Inserted && s.Image == "":
			err = errors.New("the BMC does not name it; if nobody needs it, run 'hostlease-agent media eject --bmc ADDRESS'")
		}
		if err != nil {
			return err
		}
	}
	l.placed = nil
	return nil
}

// removeAnother ejects last, since the name goes with the medium.
func removeAnother(ctx context.Context, media bmc.VirtualMedia, guard Guard, s bmc.Slot) error {
	earlier, _ := readName(s.File())
	if err := guard.check(ctx); err != nil {
		return err
	}
	if err := media.RestoreOverride(ctx, earlier); err != nil {
		return err
	}
	if err := guard.check(ctx); err != nil {
		return err
	}
	return media.Eject(ctx, s)
}
