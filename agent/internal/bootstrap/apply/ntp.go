package apply

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/cloudconfig"
	"github.com/hostlease/hostlease/agent/internal/bootstrap/packages"
	"github.com/hostlease/hostlease/systemd"
)

// unitLimit outlasts systemd's default of 90 s for a start.
const unitLimit = 100 * time.Second

// timeService is an NTP client, as one family of systems installs it.
type timeService struct {
	client     cloudconfig.TimeClient
	unit, file string
}

var (
	timesyncd    = timeService{cloudconfig.Timesyncd, "systemd-timesyncd.service", "/etc/systemd/timesyncd.conf.d/hostlease.conf"}
	timeServices = []timeService{
		{cloudconfig.Chrony, "chrony.service", "/etc/chrony/chrony.conf"},
		{cloudconfig.Chrony, "chronyd.service", "/etc/chrony.conf"},
		timesyncd,
		{cloudconfig.NTPd, "ntpsec.service", "/etc/ntpsec/ntp.conf"},
		{cloudconfig.NTPd, "ntp.service", "/etc/ntp.conf"},
		{cloudconfig.NTPd, "ntpd.service", "/etc/ntp.conf"},
	}
	// A sourcedir has the servers of DHCP, or of the distribution.
	timeSource   = regexp.MustCompile(`(?im)^[ \t]*(server|pool|peer|sourcedir)[ \t]`)
	timeIncludes = regexp.MustCompile(`(?im)^[ \t]*(confdir|include|includefile)[ \t]+(.*)`)
)

func withoutSources(config string) string { return timeSource.ReplaceAllString(config, "# $0") }

func (s timeService) configure(old string, n cloudconfig.NTP) string {
	if s == timesyncd { // the empty value drops the servers of earlier files
		return "[Time]\nNTP=\nNTP=" + strings.Join(n.Sources(), " ") + "\n"
	}
	if len(n.Sources()) > 0 {
		old = withoutSources(old)
	}
	lines := []string{strings.TrimSuffix(old, "\n")}
	add := func(format string, values []string) {
		for _, value := range values {
			lines = append(lines, fmt.Sprintf(format, value))
		}
	}
	add("server %s iburst", n.Servers)
	add("pool %s iburst", n.Pools)
	if add("peer %s", n.Peers); s.client == cloudconfig.Chrony {
		add("allow %s", n.Allow)
	}
	return strings.Join(lines, "\n") + "\n"
}

// timeService is nil if the host has none. Its own stands in for a named one that it
// lacks, whose package would remove it.
func (w *work) timeService() *timeService {
	installed := slices.DeleteFunc(slices.Clone(timeServices), func(s timeService) bool {
		unit := w.unitFile(s.unit)
		return s != timesyncd && !w.tree.Has(s.file) || w.tree.System.HasUnits() && (unit == "" || unit == os.DevNull)
	})
	if len(installed) == 0 {
		return nil
	}
	return &installed[max(0, slices.IndexFunc(installed, func(s timeService) bool { return s.client == w.NTP.Client }))]
}

// timePackage is the one that cloud-init would install first.
func (w *work) timePackage() (r packages.Request, _ error) {
	if !w.NTP.Enabled || w.timeService() != nil {
		return r, nil
	}
	if w.NTP.Client == "" {
		return r, errors.New("ntp: the host has neither chrony nor systemd-timesyncd; name one in ntp_client to have it installed, or remove ntp")
	}
	r.Install = []packages.Package{{Name: string(w.NTP.Client)}}
	if err := r.Check(); err != nil {
		return r, fmt.Errorf("ntp.ntp_client: %s is not installed, and %w", w.NTP.Client, err)
	}
	return r, nil
}

func (w *work) setTime(ctx context.Context) error {
	if !w.NTP.Enabled {
		return nil
	}
	missing, err := w.timePackage()
	if err != nil {
		return err
	}
	if err := w.install(ctx, "ntp", missing); err != nil {
		return err
	}
	service := w.timeService()
	if service == nil {
		return fmt.Errorf("ntp.ntp_client: the package %s has brought no service that is known; set it up in write_files and runcmd", w.NTP.Client)
	}
	if w.NTP.Client != "" && w.NTP.Client != service.client {
		fmt.Fprintf(os.Stderr, "cloud-config: ntp: the host has no %s, so its %s gets the servers\n", w.NTP.Client, service.client)
	}
	ctx, cancel := context.WithTimeout(ctx, unitLimit)
	defer cancel()
	if err := w.switchTo(ctx, *service); err != nil {
		return fmt.Errorf("ntp: %w", err)
	}
	return nil
}

// switchTo also stops the host's other client, if the data has named one.
func (w *work) switchTo(ctx context.Context, service timeService) error {
	var others []string
	for _, s := range timeServices {
		before, err := w.tree.System.Systemd().StateOf(ctx, s.unit)
		if err != nil {
			return err
		}
		if w.NTP.Client != "" && s.client != service.client && before != (systemd.UnitState{}) {
			w.record.Unit(s.unit, before)
			others = append(others, s.unit)
		}
	}
	before, err := w.tree.System.Systemd().StateOf(ctx, service.unit)
	if err != nil {
		return err
	}
	w.record.Unit(service.unit, before)
	if err := w.record.Save(); err != nil {
		return err
	}
	if err := w.writeTimeSources(service); err != nil {
		return err
	}
	for _, unit := range others {
		if err := w.tree.System.Systemd().Reset(ctx, unit, systemd.UnitState{}); err != nil {
			return err
		}
	}
	return w.tree.System.Systemd().Reset(ctx, service.unit, systemd.UnitState{Enabled: true, Active: true})
}

func (w *work) writeTimeSources(service timeService) error {
	if len(w.NTP.Sources()) > 0 {
		for _, path := range w.includedBy(service.file) {
			if err := w.edit("ntp", path, withoutSources); err != nil {
				return err
			}
		}
	} else if len(w.NTP.Allow) == 0 || service == timesyncd {
		return nil
	}
	return w.edit("ntp", service.file, func(old string) string { return service.configure(old, w.NTP) })
}

// includedBy lists the files that a client's config takes in.
func (w *work) includedBy(config string) (paths []string) {
	text, _ := w.tree.Read(config) // editing it reports that
	for _, line := range timeIncludes.FindAllStringSubmatch(string(text), -1) {
		for _, pattern := range strings.Fields(line[2]) {
			if strings.EqualFold(line[1], "confdir") {
				pattern += "/*.conf"
			}
			found, _ := fs.Glob(os.DirFS(w.tree.Name()), strings.TrimPrefix(pattern, "/")) // the client takes no bad pattern either
			for _, name := range found {
				paths = append(paths, "/"+name)
			}
		}
	}
	return paths
}
