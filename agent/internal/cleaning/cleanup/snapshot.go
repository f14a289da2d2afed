package cleanup

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/system"
)

const (
	adminUnits     = "/etc/systemd/system"
	authorizedKeys = "/.ssh/authorized_keys"
	// lateStart allows for what a bootstrap started without waiting for it.
	lateStart = 5 * time.Second
	// maxFolderEntries keeps a crowded folder from filling the notes.
	maxFolderEntries = 2000
)

var (
	unitFolders = []string{adminUnits, "/run/systemd/system", "/usr/local/lib/systemd/system"}
	// No package owns a file in these, so what a bootstrap put there can go.
	programFolders = []string{"/usr/local/bin", "/usr/local/sbin", "/opt/bin"}
	homeFolders    = []string{"/root", "/home/*"}
	// What a bootstrap leaves in these is only listed, since a package may own it.
	listedFolders = []string{"/etc", "/etc/*", "/etc/*/*.d", "/home", "/opt", "/srv", "/usr/local", "/var/lib", "/var/spool/cron", "/var/spool/cron/*"}
	// loginFiles, in a home, let a tenant in or reach its cluster.
	loginFiles = []string{"/.kube/config", "/.docker/config.json", authorizedKeys}
	unitKinds  = []string{"*.service", "*.socket", "*.timer", "*.path"}
	// unitInName finds the unit in the name of its file, drop-in folder or environment file.
	unitInName = regexp.MustCompile(`^(.+\.(?:service|socket|timer|path))(?:\.d|\.env)?$`)
)

// Snapshot is a look at the places where a bootstrap leaves files and units.
type Snapshot struct {
	// Files has each one's identity, by a path with no link in it.
	Files  map[string]string `json:"files"`
	Active []string          `json:"active,omitempty"`
	Boot   string            `json:"boot,omitempty"`
	Taken  time.Time         `json:"taken,omitzero"`
	// Copies has the loginFiles, and the settings of the services that run or are enabled.
	Copies []operatorFile `json:"copies,omitempty"`
}

// Made is what appeared during a bootstrap, and so is the tenant's.
type Made struct {
	Files []string `json:"files,omitempty"`
	// Changed has the old identity of each file that the bootstrap changed.
	Changed map[string]string `json:"changed,omitempty"`
	// Since is when its work began, and Until when it had ended.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Removed were there before it.
	Removed []string `json:"removed,omitempty"`
	// Left has the identity in which it left each file to take back, and Copies their old content.
	// Those are the loginFiles, and the settings of the services that it woke or restarted.
	Left   map[string]string `json:"left,omitempty"`
	Copies []operatorFile    `json:"copies,omitempty"`
	// Keys has the lines that it added to each authorized_keys.
	Keys map[string][]string `json:"keys,omitempty"`
	// Untouched are the operator's files in the areas that it left as they were.
	Untouched []string `json:"untouched,omitempty"`
	// Units has those that it defined or enabled, and Started those that it only started, in Boot.
	Units   []string `json:"units,omitempty"`
	Started []string `json:"started,omitempty"`
	Boot    string   `json:"boot,omitempty"`
	// Woken has those that it started and that were enabled but idle, as for want of a config. Each boot starts them anew.
	Woken []string `json:"woken,omitempty"`
	// Restarted ran before it, and were restarted or reloaded with settings of its own.
	Restarted []string `json:"restarted,omitempty"`
}

// After returns the host whose cleaning takes away what was made.
func (h Host) After(made Made) Host {
	h.made = made
	return h
}

// locateAll returns where those of the folders that exist lead.
func (h Host) locateAll(patterns []string) (folders []string) {
	for _, pattern := range patterns {
		for _, path := range h.glob(pattern) {
			if to, err := h.locate(path); err == nil {
				folders = append(folders, to)
			}
		}
	}
	return folders
}

// Snapshot looks at the host now.
func (h Host) Snapshot(ctx context.Context) (f Snapshot, err error) {
	f.Files, f.Taken = map[string]string{}, time.Now()
	var note func(folder string, descend func(name string) bool)
	note = func(folder string, descend func(name string) bool) {
		entries, err := os.ReadDir(filepath.Join(h.root, folder))
		if !os.IsNotExist(err) && !errors.Is(err, unix.ENOTDIR) && (err != nil || len(entries) > maxFolderEntries) {
			f.Files[folder+"/"] = "" // says that its content is unknown
			return
		}
		for _, entry := range entries {
			path := filepath.Join(folder, entry.Name())
			if f.Files[path] = ""; !entry.IsDir() { // a folder may be a mount that does not answer
				_, f.Files[path], _ = identifyFile(filepath.Join(h.root, path)) // it may have gone
			} else if descend != nil && descend(entry.Name()) {
				note(path, nil)
			}
		}
	}
	for _, folder := range h.locateAll(unitFolders) {
		note(folder, func(string) bool { return true })
	}
	for _, folder := range h.locateAll(homeFolders) {
		if h.onLocalDisk(folder) {
			note(folder, func(name string) bool { return name == ".kube" || name == ".docker" || name == ".ssh" })
			for _, path := range under(folder, loginFiles...) {
				if file, err := h.readOperatorFile(path, maxConfigSize); err == nil && file.Mode.IsRegular() && file.Restorable {
					f.Copies = append(f.Copies, file)
				}
			}
		}
	}
	for _, folder := range h.locateAll(slices.Concat(programFolders, listedFolders, distributionFolders())) {
		note(folder, nil)
	}
	if f.Boot, err = system.BootID(); err == nil {
		f.Active, err = h.sys.Systemd().Active(ctx, append([]string{"*.target"}, unitKinds...)...)
	}
	f.Copies = append(f.Copies, h.copySettings(f)...)
	return f, err
}

// distributionFolders are those in which a bootstrap that sets one up first shows.
func distributionFolders() (folders []string) {
	for _, d := range distributions {
		folders = append(folders, d.areas[0].path, d.configDir())
	}
	return union(nil, folders)
}

// MadeSince compares the host with how it was before a bootstrap that ended at
// a time. What came later is the operator's.
func (h Host) MadeSince(ctx context.Context, before Snapshot, ended time.Time) (Made, error) {
	now, err := h.Snapshot(ctx)
	if err != nil {
		return Made{}, err
	}
	made, until := Made{Changed: map[string]string{}, Left: map[string]string{}, Boot: now.Boot}, ended.Add(lateStart)
	made.Since, made.Until = before.Taken, until
	for _, path := range slices.Sorted(maps.Keys(now.Files)) {
		old, had := before.Files[path]
		_, unknown := before.Files[filepath.Dir(path)+"/"]
		switch {
		case unknown, strings.HasSuffix(path, "/"), had && old == now.Files[path]:
		case had:
			made.Changed[path] = old
		case !h.born(path).After(until):
			made.Files = append(made.Files, path)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(before.Files)) {
		_, unknown := now.Files[filepath.Dir(path)+"/"]
		if _, has := now.Files[path]; !has && !unknown && !strings.HasSuffix(path, "/") {
			made.Removed = append(made.Removed, path)
		}
	}
	if err := h.noteUnits(ctx, &made, before, now); err != nil {
		return Made{}, err
	}
	for _, path := range made.written() {
		isLogin := slices.ContainsFunc(loginFiles, func(name string) bool { return strings.HasSuffix(path, name) })
		if _, changed := h.timesOf(path); !changed.After(until) && (isLogin || configuresAny(path, slices.Concat(made.Woken, made.Restarted))) {
			made.Left[path] = now.Files[path]
		}
	}
	made.Keys = h.addedKeys(made.Left, before)
	made.Copies = slices.DeleteFunc(slices.Clone(before.Copies), func(f operatorFile) bool { return made.Left[f.Path] == "" })
	for _, f := range h.before.OperatorFiles {
		if f.Mode.IsRegular() && h.unchanged(f) {
			made.Untouched = append(made.Untouched, f.Path)
		}
	}
	return made, nil
}

func (m Made) written() []string {
	return slices.AppendSeq(slices.Clone(m.Files), maps.Keys(m.Changed))
}

// noteUnits sorts out the units, once made has its files.
func (h Host) noteUnits(ctx context.Context, made *Made, before, now Snapshot) error {
	wasEnabled, written := h.enabledIn(slices.Collect(maps.Keys(before.Files))), made.written()
	made.Units = slices.DeleteFunc(union(h.enabledIn(made.Files), h.definedIn(made.Files)), func(unit string) bool {
		return slices.Contains(before.Active, unit) || slices.Contains(wasEnabled, unit)
	})
	// A target starts what it wants only when it starts itself.
	mayHaveStarted := func(user string) bool {
		return slices.Contains(now.Active, user) && (!strings.HasSuffix(user, ".target") || !slices.Contains(before.Active, user))
	}
	for _, unit := range now.Active {
		ran := slices.Contains(before.Active, unit)
		configured := slices.ContainsFunc(written, func(path string) bool { return configures(path, unit) })
		if !isInstance(unit) || slices.Contains(made.Units, unit) || !configured && (ran || before.Boot != now.Boot) {
			continue
		}
		r, err := h.sys.Systemd().RelationsOf(ctx, unit)
		if err != nil {
			return err
		}
		switch {
		case ran && r.Changed.After(made.Since):
			made.Restarted = append(made.Restarted, unit)
		case ran, r.Started.After(made.Until) && !configured:
		case slices.Contains(wasEnabled, unit) && !slices.ContainsFunc(slices.Concat(r.RequiredBy, r.WantedBy), mayHaveStarted):
			made.Woken = append(made.Woken, unit)
		case before.Boot == now.Boot && !r.Started.After(made.Until):
			made.Started = append(made.Started, unit)
		}
	}
	return nil
}

func (h Host) born(path string) time.Time {
	born, _ := h.timesOf(path)
	return born
}

// timesOf gives the last change for both, where the file system keeps no more.
func (h Host) timesOf(path string) (born, changed time.Time) {
	var stat unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, filepath.Join(h.root, path), unix.AT_SYMLINK_NOFOLLOW|unix.AT_STATX_DONT_SYNC, unix.STATX_BTIME|unix.STATX_CTIME, &stat); err != nil {
		return born, changed
	}
	if stat.Mask&unix.STATX_BTIME == 0 {
		stat.Btime = stat.Ctime
	}
	return time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec)), time.Unix(stat.Ctime.Sec, int64(stat.Ctime.Nsec))
}

// enabledIn returns the units that links among the paths start.
func (h Host) enabledIn(paths []string) (units []string) {
	folders := h.locateAll(unitFolders)
	for _, path := range paths {
		above, name := filepath.Dir(path), filepath.Base(path)
		if slices.Contains(folders, filepath.Dir(above)) && matchesAny(filepath.Base(above), []string{"*.wants", "*.requires"}) && isInstance(name) {
			units = append(units, name)
		}
	}
	return union(nil, units)
}

// definedIn leaves out links, which are other names of a unit, or masks.
func (h Host) definedIn(paths []string) (units []string) {
	folders := h.locateAll(unitFolders)
	for _, path := range paths {
		if name := filepath.Base(path); slices.Contains(folders, filepath.Dir(path)) && isInstance(name) && !h.isLink(path) {
			units = append(units, name)
		}
	}
	return units
}

// isInstance reports whether a name is that of a unit that can be stopped.
func isInstance(name string) bool {
	return matchesAny(name, unitKinds) && !strings.Contains(name, "@.")
}
