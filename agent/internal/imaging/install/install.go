// Package install gives a server its first system. It is what a boot medium runs.
//
// It needs no systemd, udev or other program. Until the gate gives leave to write,
// it changes no disk and no boot entry. Finish is the new system's part.
package install

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/imaging/firstboot"
	"github.com/hostlease/hostlease/agent/internal/imaging/image"
	"github.com/hostlease/hostlease/agent/internal/imaging/netconfig"
	"github.com/hostlease/hostlease/agent/internal/imaging/reinstall"
	"github.com/hostlease/hostlease/agent/internal/join"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/agent/internal/power/ownbmc"
	"github.com/hostlease/hostlease/agent/internal/system"
	"github.com/hostlease/hostlease/bmc"
	"github.com/hostlease/hostlease/lease"
)

const (
	// askLimit outlasts a switch's slow port and a coordinator's restart. tellLimit is for a call whose answer changes nothing.
	askLimit, tellLimit = 5 * time.Minute, time.Minute
	downloadLimit       = time.Hour
	// diskLimit is how long a controller has to show the disk.
	diskLimit   = 30 * time.Second
	progressGap = 10 * time.Second
)

// gate is a [lease.Ticket]'s.
type gate interface {
	Call(context.Context, lease.InstallRequest) (lease.InstallJob, error)
}

type installation struct {
	root   string
	ticket lease.Ticket
	gate   gate
	log    *slog.Logger
	key    []byte
	// request is the next call, and so how far the installation has come.
	request lease.InstallRequest
}

// Run installs the server under root, which is "/" or a test root, and tells the gate of
// any failure. It returns nil once the disk boots. The caller then restarts the server.
func Run(ctx context.Context, root string, t lease.Ticket, log *slog.Logger) error {
	return run(ctx, root, t, t, log)
}

func run(ctx context.Context, root string, t lease.Ticket, g gate, log *slog.Logger) error {
	key, csr, err := join.NewKey()
	if err != nil {
		return fmt.Errorf("make a key: %w", err)
	}
	server := ownbmc.Server(root)
	i := installation{root, t, g, log, key, lease.InstallRequest{
		Step: lease.InstallDownloading, CSR: csr, Journal: lease.JournalID(rand.Text()), Disks: listDisks(root).described(),
		Server: lease.Introduction{UUID: server.UUID, Serial: server.Serial, BoardSerial: server.BoardSerial},
	}}
	if err = i.install(ctx); err == nil {
		i.request.Step = lease.InstallRebooting
	} else if _, refused := errors.AsType[lease.Refusal](err); refused {
		return err
	} else {
		i.request.Problem = err.Error()
	}
	if _, untold := i.call(context.WithoutCancel(ctx), tellLimit); untold != nil {
		log.Warn("The gate may not know how the installation ended", "error", untold)
	}
	return err
}

func (i *installation) call(ctx context.Context, limit time.Duration) (lease.InstallJob, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return i.gate.Call(ctx, i.request)
}

func (i *installation) install(ctx context.Context) error {
	if id := ownbmc.Identity(i.root); bmc.Prove(bmc.Info{Serial: i.ticket.Serial}, id) != nil {
		return fmt.Errorf("this server's serial number is %q, not %q; check the Host's serial number and its BMC's address", id.Serial, i.ticket.Serial)
	}
	if err := i.checkTicketUnused(); err != nil {
		return err
	}
	i.log.Info("Asking the gate for the job", "host", i.ticket.Host, "urls", i.ticket.URLs)
	job, err := i.call(ctx, askLimit)
	if err != nil {
		return err
	}
	if err := system.At(i.root).Do(func() error { return setClock(job.Now) }); err != nil {
		i.log.Warn("The clock may be wrong, and certificates may then be refused", "error", err)
	}
	written, err := i.awaitDisks(ctx, job)
	if err != nil {
		return err
	}
	chosen, others := written[0], written[1:].nodes()
	i.request.Disk = chosen.Name
	target := reinstall.FromMedium(i.root, chosen.node(), others...)
	defer target.Unstage() //nolint:errcheck // the restart frees the memory too
	if err := i.prepare(ctx, target, job, chosen); err != nil {
		return err
	}
	// A disk that came late may match the hint too.
	if now, err := i.chooseDisks(job); err != nil {
		return err
	} else if !slices.Equal(now.described(), written.described()) {
		return errors.New("the server's disks have changed during the download; check their cables, and order the install again")
	}
	if err := i.noteTicketUsed(); err != nil {
		return err
	}
	i.request.Step, i.request.EraseSeconds = lease.InstallWriting, int64(target.EraseTime().Seconds())
	if _, err := i.call(ctx, askLimit); err != nil {
		return err
	}
	i.log.Info("Erasing the disk and writing the image; do not cut the power", "disk", chosen.Name, "alsoErased", others)
	return target.WriteNow()
}

// chooseDisks returns the system disk, and then those that are only erased.
func (i *installation) chooseDisks(job lease.InstallJob) (disks, error) {
	all := listDisks(i.root)
	i.request.Disks = all.described()
	chosen, err := all.choose(job.SystemDisk, job.WipeDisks)
	if err == nil {
		err = all.checkMeant(i.root, chosen, job.SystemDisk)
	}
	if err != nil {
		return nil, err
	}
	erased, err := all.toErase(job.EraseDisks, chosen, job.WipeDisks)
	if err != nil {
		return nil, err
	}
	written := append(disks{chosen}, erased...)
	if err := all.checkNoSystemStays(i.root, written, job.WipeDisks); err != nil {
		return nil, err
	}
	return written, nil
}

func (i *installation) awaitDisks(ctx context.Context, job lease.InstallJob) (disks, error) {
	ctx, cancel := context.WithTimeout(ctx, system.Pick(system.At(i.root), diskLimit, 0))
	defer cancel()
	for ticks := time.Tick(time.Second); ; <-ticks {
		if written, err := i.chooseDisks(job); !errors.Is(err, errNoDisk) || ctx.Err() != nil {
			return written, err
		}
	}
}

// prepare builds the whole new disk in memory.
func (i *installation) prepare(ctx context.Context, target reinstall.Target, job lease.InstallJob, d disk) error {
	job.Format = cmp.Or(job.Format, lease.CloudConfig)
	data, err := i.firstBoot(job, d)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, downloadLimit)
	defer cancel()
	var told time.Time
	err = target.Stage(ctx, image.Source(job.Image), job.Format, func(done, _ int64) {
		if time.Since(told) >= progressGap {
			told = time.Now()
			i.log.Info("Downloading", "image", image.Redact(job.Image.URL), "done", image.Size(done))
		}
	})
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("the download has taken over %s: %w; serve the image from nearer by", downloadLimit, err)
	} else if err != nil {
		return err
	}
	return target.Seed(ctx, data)
}

func (i *installation) firstBoot(job lease.InstallJob, d disk) (firstboot.Data, error) {
	if _, err := tls.X509KeyPair(job.Certificate, i.key); err != nil {
		return firstboot.Data{}, fmt.Errorf("the gate's certificate cannot be used: %w; order the install again", err)
	}
	first := firstboot.Install{
		Name: i.ticket.Host, Format: job.Format, CA: job.CA, Certificate: job.Certificate, Key: i.key, Disk: d.link, WipeDisks: job.WipeDisks,
		Journal: journal.State{ID: i.request.Journal, KeptFor: job.KeptFor, LastTenant: job.LastTenant},
	}
	if job.SecureErase {
		first.Erase = config.SecureErase
	}
	for _, url := range slices.Concat(job.URLs, i.ticket.URLs) { // one of the ticket's is known to answer
		if !slices.Contains(first.URLs, url) {
			first.URLs = append(first.URLs, url)
		}
	}
	err := system.At(i.root).Do(func() (err error) {
		first.Network, err = netconfig.Read()
		return err
	})
	if err != nil {
		return firstboot.Data{}, err
	}
	return first.Build()
}
