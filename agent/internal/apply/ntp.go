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

	"github.com/hostlease/hostlease/agent/internal/cloudconfig"
	"github.com/hostlease/hostlease/systemd"
)

// unitLimit outlasts systemd's default of 90 s for a start.
const unitLimit = 100 * time.Second

// timeService is an NTP client.
type timeService struct {
	unit, file string
	// configure returns the file's new content.
	configure func(old string, n cloudconfig.NTP) string
}

var (
	timesyncd = timeService{"systemd-timesyncd.service", "/etc/systemd/timesyncd.conf.d/hostlease.conf", configureTimesyncd}
	chronies  = []timeService{
		{"chrony.service", "/etc/chrony/chrony.conf", configureChrony},
		{"chronyd.service", "/etc/chrony.conf", configureChrony},
	}
	chronySource = regexp.MustCompile(`(?m)^[ \t]*(server|pool|peer)[ \t]`)
)

func configureTimesyncd(_ string, n cloudconfig.NTP) string {
	// The empty value drops the servers of earlier files.
	return "[Time]\nNTP=\nNTP=" + strings.Join(slices.Concat(n.Servers, n.Pools), " ") + "\n"
}

func configureChrony(old string, n cloudconfig.NTP) string {
	lines := []string{strings.TrimSuffix(chronySource.ReplaceAllString(old, "# $0"), "\n")}
	for _, server := range n.Servers {
		lines = append(lines, "server "+server+" iburst")
	}
	for _, pool := range n.Pools {
		lines = append(lines, "pool "+pool+" iburst")
	}
	return strings.Join(lines, "\n") + "\n"
}

// timeService is nil if the data asks for none.
func (w *work) timeService() (*timeService, error) {
	if !w.NTP.Enabled {
		return nil, nil
	}
	installed := func(s timeService) bool {
		file := w.unitFile(s.unit)
		return !w.tree.Real() || file != "" && file != os.DevNull
	}
	for _, chrony := range chronies {
		if w.tree.Has(chrony.file) && installed(chrony) {
			return &chrony, nil
		}
	}
	if installed(timesyncd) {
		return &timesyncd, nil
	}
	return nil, errors.New("ntp: the host has neither chrony nor systemd-timesyncd; install one, as in hooks.provision, or remove ntp")
}

func (w *work) setTime(ctx context.Context) error {
	service, err := w.timeService()
	if service == nil {
		return err
	}
	if !w.tree.Real() {
		return w.writeTimeSources(service)
	}
	ctx, cancel := context.WithTimeout(ctx, unitLimit)
	defer cancel()
	before, err := systemd.StateOf(ctx, service.unit)
	if err != nil {
		return fmt.Errorf("ntp: %w", err)
	}
	w.record.Unit(service.unit, before)
	if err := w.record.Save(); err != nil {
		return err
	}
	if err := w.writeTimeSources(service); err != nil {
		return err
	}
	if err := systemd.Reset(ctx, service.unit, systemd.UnitState{Enabled: true, Active: true}); err != nil {
		return fmt.Errorf("ntp: %w", err)
	}
	return nil
}

func (w *work) writeTimeSources(service *timeService) error {
	if len(w.NTP.Servers)+len(w.NTP.Pools) == 0 {
		return nil
	}
	name, err := w.tree.Resolve(service.file)
	if err != nil {
		return fmt.Errorf("ntp: %w", err)
	}
	old, err := w.tree.ReadFile(string(name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("ntp: %w", err)
	}
	return w.write(file{"ntp", name, []byte(service.configure(string(old), w.NTP)), false, ofRoot(0o644), ofRoot(0o755)})
}
