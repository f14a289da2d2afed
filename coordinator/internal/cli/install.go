package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/power"
	"github.com/hostlease/hostlease/coordinator/internal/install"
	"github.com/hostlease/hostlease/coordinator/internal/machineapi"
	"github.com/hostlease/hostlease/coordinator/internal/pki"
	"github.com/hostlease/hostlease/lease"
)

type installOptions struct {
	confirmation
	image     lease.Image
	terms     v1alpha1.InstallTerms
	ticketOut string
}

func newInstall(target *Cluster) *cobra.Command {
	var o installOptions
	cmd := &cobra.Command{
		Use:   "install NAME --image URL --checksum SUM",
		Short: "Write a system onto an empty server, or onto one that no longer boots",
		Long: `Write a system onto an empty server, or onto one that no longer boots.

A fencer boots the server once from a medium that it builds. The disk that
spec.systemDisk names is overwritten, if the BMC and the server both show
spec.serial. Other disks are kept, and one that holds a system stops the install
unless --erase-disk names it. The command follows the steps to their end.
Once it has printed the first, the order stands if it is interrupted.

With --ticket-out no fencer is used, and the command returns once the ticket is
written. Make a medium of it with 'hostlease-agent iso', and boot that within 2 hours.`,
		Example: "  hostlease-coordinator host install worker-0 --image https://images.example/os.qcow2 --checksum https://images.example/SHA256SUMS --namespace fleet",
		Args:    cobra.MatchAll(oneHost, o.check),
		RunE: target.run(func(cmd *cobra.Command, c apiClient, args []string) error {
			return o.run(cmd.Context(), c.host(args[0]))
		}),
	}
	o.addTo(cmd)
	flags := cmd.Flags()
	flags.StringVar(&o.image.URL, "image", "", "`URL` of a raw or qcow2 disk image, which the server fetches")
	flags.StringVar(&o.image.Checksum, "checksum", "", "the image's `sum`, or the URL of a checksum file")
	flags.StringVar(&o.terms.Format, "format", string(lease.CloudConfig), "what the image's first boot reads: cloud-config or ignition")
	flags.StringArrayVar(&o.terms.EraseDisks, "erase-disk", nil, "also erase the disk with this serial number or WWN (`id`); may be repeated")
	flags.StringVar(&o.ticketOut, "ticket-out", "", "use no fencer, and write the ticket to this new `file`")
	return cmd
}

func (o *installOptions) check(*cobra.Command, []string) error {
	switch format := lease.Format(o.terms.Format); {
	case o.image.URL == "" || o.image.Checksum == "":
		return errors.New("pass --image and --checksum")
	case format != lease.CloudConfig && format != lease.Ignition:
		return fmt.Errorf("--format is %.64q; give cloud-config or ignition", format)
	case slices.ContainsFunc(o.terms.EraseDisks, func(id string) bool { return strings.TrimSpace(id) == "" || strings.HasPrefix(id, "/dev/") }):
		return errors.New("--erase-disk is empty or a path; give a serial number or a WWN, as spec.installation.disks lists them")
	}
	image, err := machineapi.ReadImage(&v1alpha1.Image{URL: o.image.URL, Checksum: o.image.Checksum})
	if err != nil {
		return errors.New(strings.NewReplacer("image.url", "--image", "image.checksum", "--checksum").Replace(err.Error()))
	}
	if isFile := func(url string) bool { return strings.HasPrefix(strings.ToLower(url), "file:") }; isFile(image.URL) || isFile(image.Checksum) {
		return errors.New("an empty server has no files; give --image and --checksum as https:// or http:// URLs, or the sum itself")
	}
	o.image, o.terms.Manual = image.Image, o.ticketOut != ""
	return nil
}

func (o *installOptions) run(ctx context.Context, h hostClient) error {
	host, err := h.getUnpaused(ctx)
	if err == nil {
		err = checkInstall(ctx, h, host)
	}
	if err == nil {
		err = o.ask(fmt.Sprintf("Restart the server with the serial number %s, and overwrite its system disk as host %s?%s%s", host.Spec.Serial, host.Name, o.eraseWarning(), fencerWarning(host)))
	}
	switch {
	case err != nil:
		return err
	case o.terms.Manual:
		return o.writeTicket(ctx, h, host)
	}
	if host, err = o.order(ctx, h, host); err != nil {
		return err
	}
	return o.follow(ctx, h, host)
}

func (o *installOptions) eraseWarning() string {
	if len(o.terms.EraseDisks) == 0 {
		return ""
	}
	return fmt.Sprintf(" The disks %q are erased too.", o.terms.EraseDisks)
}

// checkInstall refuses at once what a coordinator would refuse, as far as that needs no fencer's word.
func checkInstall(ctx context.Context, h hostClient, host *v1alpha1.Host) error {
	f, err := readUsers(ctx, h.WithWatch, host)
	if err != nil {
		return err
	}
	if why := cmp.Or(power.InstallSpecProblem(host), f.InstallRefusal()); why != "" {
		return errors.New("refused: " + why)
	}
	return nil
}

// order returns the Host with the installation that it has confirmed.
func (o *installOptions) order(ctx context.Context, h hostClient, meant *v1alpha1.Host) (*v1alpha1.Host, error) {
	host, err := o.request(ctx, h, meant)
	if err == nil {
		host, err = watchInstall(ctx, h, host, (*v1alpha1.Installation).Running)
	}
	if err != nil {
		return nil, err
	}
	return o.confirm(ctx, h, host.Spec.Installation)
}

func (o *installOptions) request(ctx context.Context, h hostClient, meant *v1alpha1.Host) (*v1alpha1.Host, error) {
	return h.edit(ctx, func(host *v1alpha1.Host) error {
		if host.Spec.Serial != meant.Spec.Serial {
			return fmt.Errorf("refused: spec.serial of Host %s has just changed; look at it, and ask again", host.Name)
		}
		if err := h.setRequest(ctx, v1alpha1.ActionInstall, meant, host); err != nil {
			return err
		}
		o.terms.HostUID = host.UID
		host.Spec.Request.Install = &o.terms
		return nil
	})
}

// confirm must be called once for a request. A snapshot of the cluster's etcd may bring
// the request back, and the installation that is then recorded must find nobody to confirm it.
func (o *installOptions) confirm(ctx context.Context, h hostClient, i *v1alpha1.Installation) (*v1alpha1.Host, error) {
	sealed, err := lease.SealImage(i.ImageKey, lease.RequestID(i.ID), o.image)
	if err != nil {
		return nil, fmt.Errorf("%w; apply this release's crds.yaml, and ask again", err)
	}
	return h.edit(ctx, func(host *v1alpha1.Host) error {
		switch now, req := host.Spec.Installation, host.Spec.Request; {
		case now != nil && now.ID == i.ID && !now.Running():
			return fmt.Errorf("Install on Host %s: %s: %s", host.Name, now.State, lease.Printable(now.Message))
		case now == nil || now.ID != i.ID || req == nil || req.ID != i.RequestID || req.Install == nil:
			return fmt.Errorf("the request of Host %s was taken back before it began; look at the Host, and ask again", host.Name)
		}
		host.Spec.Request.Install.InstallationID, host.Spec.Request.Install.SealedImage = i.ID, sealed
		return nil
	})
}

// installWatch follows one request.
type installWatch struct {
	status v1alpha1.RequestStatus
	// installation is nil until the request has one.
	installation *v1alpha1.Installation
}

func watchInstall(ctx context.Context, h hostClient, host *v1alpha1.Host, enough func(*v1alpha1.Installation) bool) (*v1alpha1.Host, error) {
	w := installWatch{status: v1alpha1.RequestStatus{ID: host.Spec.Request.ID, State: v1alpha1.RequestPending}}
	satisfied := false
	over := func(seen *v1alpha1.Host) bool {
		if last := seen.Status.LastRequest; last != nil && last.ID == w.status.ID {
			w.status = *last
		}
		if i := seen.Spec.Installation; i != nil && i.RequestID == w.status.ID {
			w.installation, satisfied = i, enough(i)
		}
		return satisfied || binding.RequestClosed(w.status.State)
	}
	host = h.watch(ctx, host, binding.RequestLifetime, func(seen *v1alpha1.Host) bool { return over(seen) || w.installation != nil })
	if host != nil && w.installation != nil { // the coordinator has a limit for each step
		host = h.watch(ctx, host, math.MaxInt64, func(seen *v1alpha1.Host) bool {
			replaced := seen.Spec.Request != nil && seen.Spec.Request.ID != w.status.ID
			return over(seen) || replaced && !w.installation.Running()
		})
	}
	if i := w.installation; i != nil && !i.Running() && !binding.RequestClosed(w.status.State) {
		w.status.State, w.status.Message = i.State, i.Message
	}
	switch {
	case satisfied, w.status.State == v1alpha1.RequestDone:
		return host, nil
	case host == nil:
		return nil, fmt.Errorf("Host %s was deleted meanwhile", h.key.Name)
	case binding.RequestClosed(w.status.State):
		return nil, fmt.Errorf("Install on Host %s: %s: %s%s", h.key.Name, w.status.State, w.status.Message, listDisks(w.installation))
	}
	return nil, fmt.Errorf("the order has no outcome yet (%s); 'kubectl -n %s describe hosts.hostlease.io %s' will have it",
		cmp.Or(w.status.Message, "check that the coordinator runs"), h.key.Namespace, h.key.Name)
}

func listDisks(i *v1alpha1.Installation) (list string) {
	if i == nil || len(i.Disks) == 0 {
		return ""
	}
	for _, d := range i.Disks {
		list += "\n  " + lease.Printable(fmt.Sprintf("%s: %d GiB, model %q, serialNumber %q, wwn %q, rotational %t", d.Name, d.SizeBytes>>30, d.Model, d.Serial, d.WWN, d.Rotational))
	}
	return ". Its disks are:" + list
}

func (o *installOptions) follow(ctx context.Context, h hostClient, host *v1alpha1.Host) error {
	shown, keptFor := 0, ""
	_, err := watchInstall(ctx, h, host, func(i *v1alpha1.Installation) bool {
		for keptFor = i.Keeps.KeptFor; shown < len(i.Steps); shown++ {
			step := i.Steps[shown]
			o.cmd.PrintErrf("%7s  %s\n", step.StartedAt.Sub(i.Steps[0].StartedAt.Time), lease.Printable(string(step.Name)))
		}
		return false
	})
	if err == nil && keptFor != "" {
		o.cmd.PrintErrf("Host %s keeps the data of %s, and takes no other Machine until 'host clean' has wiped that.\n", h.key.Name, lease.Printable(keptFor))
	}
	if err == nil {
		_, err = fmt.Fprintf(o.cmd.OutOrStdout(), "%s: installed\n", h.key.Name)
	}
	return err
}

// writeTicket makes the file first, so that no order is given whose ticket has nowhere to go.
func (o *installOptions) writeTicket(ctx context.Context, h hostClient, host *v1alpha1.Host) (err error) {
	ca, err := pki.Load(ctx, h, h.key.Namespace, nil)
	if err == nil && len(ca.Gate.URLs()) == 0 {
		err = errors.New("no coordinator has said where its gate is")
	}
	if err != nil {
		return fmt.Errorf("%w; check --namespace, and start the coordinator first", err)
	}
	file, err := os.OpenFile(o.ticketOut, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return fmt.Errorf("%w; give --ticket-out a new file in a folder that exists", err)
	}
	defer func() {
		if err = errors.Join(err, file.Close()); err != nil {
			_ = os.Remove(o.ticketOut) // it is of no use
		}
	}()
	if host, err = o.order(ctx, h, host); err != nil {
		return err
	}
	ticket := install.Ticket(host, ca.Authority, ca.Gate.URLs())
	if _, err = file.Write(append(ticket.Encode(), '\n')); err == nil {
		_, err = fmt.Fprintf(o.cmd.OutOrStdout(), "%s: ordered; pass %s to 'hostlease-agent iso --ticket-file', and boot the server from that medium before %s\n",
			host.Name, lease.Printable(o.ticketOut), ticket.Expires.Format(time.RFC3339))
	}
	return err
}
