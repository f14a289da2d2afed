package packages

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hostlease/hostlease/agent/internal/cleaning/cleanup"
	"github.com/hostlease/hostlease/agent/internal/durable"
	"github.com/hostlease/hostlease/agent/internal/system"
	"github.com/hostlease/hostlease/lease"
)

const (
	version      = 1
	removalLimit = 10 * time.Minute
)

// bootsTheHost matches the packages without which it may not start again.
var bootsTheHost = regexp.MustCompile(`^(linux-(image|modules|generic|signed|headers|hwe)|kernel|grub|shim|dracut|initramfs|systemd)|firmware|microcode`)

// Notes is the file that says what a bootstrap did to the packages.
type Notes string

// In returns those of a stateDir.
func In(stateDir string) Notes { return Notes(filepath.Join(stateDir, "packages.json")) }

type record struct {
	Database database `json:"database"`
	// Added are to be removed, and Staying are new but stay.
	Added   []string `json:"added,omitempty"`
	Staying []string `json:"staying,omitempty"`
	// Changed were the host's, and were upgraded. Replaced had to make way for a new one.
	Changed  []string `json:"changed,omitempty"`
	Replaced []string `json:"replaced,omitempty"`
	// Running is set while the manager is.
	Running *operation `json:"running,omitempty"`
}

type operation struct {
	Before    installed `json:"before"`
	Boot      string    `json:"boot"`
	Removable bool      `json:"removable"`
}

func (n Notes) load() (record, error) {
	r, err := durable.ReadJSON[record](string(n), version, version)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return r, fmt.Errorf("read %s: %w; remove the bootstrap's packages by hand, and then that file", n, err)
	}
	return r, nil
}

func (n Notes) save(r record) error {
	if err := durable.WriteJSON(string(n), version, r); err != nil {
		return fmt.Errorf("note the bootstrap's packages: %w; give stateDir free space", err)
	}
	return nil
}

// Drop forgets them, once a cleaning has listed what stays.
func (n Notes) Drop() error { return durable.Remove(string(n)) }

func (n Notes) track(ctx context.Context, d database, removable bool, work func() error) error {
	r, err := n.load()
	if err != nil {
		return err
	}
	before, err := d.list(ctx)
	boot, bootErr := system.BootID()
	if err = cmp.Or(err, bootErr); err != nil {
		return err
	}
	r.Database, r.Running = d, &operation{before, boot, removable}
	if err := n.save(r); err != nil {
		return err
	}
	return cmp.Or(work(), n.settle(ctx, &r))
}

// settle notes what the operation has done.
func (n Notes) settle(ctx context.Context, r *record) error {
	now, err := r.Database.list(ctx)
	if err != nil {
		return err
	}
	boot, _ := system.BootID() // if it is unknown, nothing is removed
	r.compare(now, boot)
	return n.save(*r)
}

func (r *record) compare(now installed, boot string) {
	present := func(state string) bool { return state != "" && !strings.HasPrefix(state, configOnly) }
	before := r.Running.Before
	// After a reboot, the operator may have added some.
	removable := r.Running.Removable && r.Running.Boot == boot
	for _, name := range slices.Sorted(maps.Keys(before)) {
		switch {
		case !present(before[name]), now[name] == before[name]:
		case removable && !present(now[name]):
			r.Replaced = append(r.Replaced, name)
		default:
			r.Changed = append(r.Changed, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(now)) {
		switch {
		case present(before[name]), now[name] == before[name]:
		case removable && before[name] == "" && !bootsTheHost.MatchString(name): // a purge would take the operator's old config
			r.Added = append(r.Added, name)
		default:
			r.Staying = append(r.Staying, name)
		}
	}
	r.Running = nil
}

// Remove takes off the packages that the bootstrap added, where it can. One that
// another needs stays, and is no error.
func (n Notes) Remove(ctx context.Context, protected []string) error {
	r, err := n.load()
	if r.Running == nil && len(r.Added)+len(r.Replaced) == 0 {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, removalLimit)
	defer cancel()
	if r.Running != nil {
		if r.Database == dpkg {
			// Or every later apt-get refuses to run. A package that stays broken is removed or listed.
			_ = command(ctx, "dpkg", "--force-confold", "--configure", "--pending").Run()
		}
		if err := n.settle(ctx, &r); err != nil {
			return err
		}
	}
	if err := n.bringBack(ctx, &r); err != nil {
		return err
	}
	// rpm takes all or none, so the rest go one by one, for as long as any does.
	for together, count := true, -1; ; together = false {
		left, err := r.stillInstalled(ctx, r.Added)
		if err != nil || len(left) == 0 || len(left) == count {
			return err
		}
		size := len(left)
		if !together {
			size, count = 1, len(left)
		}
		for names := range slices.Chunk(left, size) {
			if err := r.Database.remove(ctx, names, protected); err != nil && !together {
				slog.Info("A package of the bootstrap's stays for now", "package", names[0], "error", lease.Printable(err.Error()))
			}
		}
	}
}

// bringBack installs the host's own packages again. If it cannot, the new ones go on doing their work.
func (n Notes) bringBack(ctx context.Context, r *record) error {
	if len(r.Replaced) == 0 {
		return nil
	}
	m, err := findManager()
	if err == nil {
		err = m.run(ctx, slices.Concat(m.install, r.Replaced)...)
	}
	if err != nil {
		slog.Warn("The bootstrap's packages stay, since those that they replaced cannot be installed", "error", err)
		r.Added, r.Staying, r.Changed = nil, append(r.Staying, r.Added...), append(r.Changed, r.Replaced...)
	}
	r.Replaced = nil
	return cmp.Or(ctx.Err(), n.save(*r))
}

func (r record) stillInstalled(ctx context.Context, names []string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	now, err := r.Database.list(ctx)
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return now[name] == "" }), err
}

// Pending says what Remove would try.
func (n Notes) Pending(ctx context.Context) (lines []string, _ error) {
	r, err := n.load()
	left, listErr := r.stillInstalled(ctx, r.Added)
	for _, name := range r.Replaced {
		lines = append(lines, "install package "+name+" again")
	}
	for _, name := range left {
		lines = append(lines, "remove package "+name+", unless another needs it")
	}
	return lines, cmp.Or(err, listErr)
}

// Leftovers lists what stays. Before Remove has run, those that it will try are left out.
func (n Notes) Leftovers(ctx context.Context, removed bool) (found []cleanup.Leftover) {
	r, _ := n.load() // Remove reports that
	if !removed {
		r.Added, r.Replaced = nil, nil
	}
	r.Changed = append(r.Changed, r.Replaced...)
	left, _ := r.stillInstalled(ctx, slices.Concat(r.Added, r.Staying)) // and that
	for _, name := range left {
		found = append(found, cleanup.Leftover{Text: "package " + name + ", which the bootstrap installed", Path: r.Database.fileOf(ctx, name)})
	}
	if len(r.Changed) > 0 {
		found = append(found, cleanup.Leftover{Text: "packages that the bootstrap upgraded or removed: " + strings.Join(lease.Lines(r.Changed, 8), ", ")})
	}
	return found
}
