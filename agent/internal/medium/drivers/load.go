package drivers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// Folder has the modules on a medium, and IndexFile their Index.
	Folder    = "/lib/modules"
	IndexFile = Folder + "/index.json"

	// quiet is longer than the second for which a USB disk is left to start.
	quiet       = 1500 * time.Millisecond
	settleLimit = time.Minute
	pollEvery   = 100 * time.Millisecond
)

var parameters = map[string]string{
	"bonding":  "max_bonds=0",
	"scsi_mod": "scan=sync", // a hint must be held against every disk
}

// Loader loads a medium's modules into the running kernel.
type Loader struct {
	index  Index
	tried  map[string]error
	insert func(file, parameters string) error

	// sys is sysfs. events counts those up to the last look at it, and seen has the aliases met.
	sys, events string
	seen        map[string]bool
}

// NewLoader reads the booted medium's index.
func NewLoader() (*Loader, error) {
	l := &Loader{tried: map[string]error{}, insert: insert, sys: "/sys", seen: map[string]bool{}}
	text, err := os.ReadFile(IndexFile)
	if err != nil {
		return nil, err
	}
	return l, json.Unmarshal(text, &l.index)
}

func insert(file, parameters string) error {
	if _, err := os.Stat("/sys/module/" + nameOf(file) + "/initstate"); err == nil {
		return nil
	}
	image, err := unpack(filepath.Join(Folder, file))
	if err == nil {
		err = unix.InitModule(image, parameters)
	}
	if errors.Is(err, unix.EEXIST) {
		return nil
	}
	return err
}

// Load loads the modules for names or aliases. One that finds none may be built in.
func (l *Loader) Load(requests ...string) (err error) {
	for _, request := range requests {
		for _, name := range l.index.Find(request) {
			err = errors.Join(err, l.load(name))
		}
	}
	return err
}

func (l *Loader) load(name string) error {
	module := l.index[name]
	if err, tried := l.tried[name]; tried || module == nil {
		return err
	}
	l.tried[name] = nil // soft dependencies may form a circle
	for _, need := range module.Needs {
		if err := l.load(need); err != nil {
			l.tried[name] = err
			return err
		}
	}
	_ = l.Load(module.Before...) // some are for other processors
	if err := l.insert(module.File, parameters[name]); err != nil {
		l.tried[name] = fmt.Errorf("load the driver %s: %w", name, err)
		return l.tried[name]
	}
	_ = l.Load(module.After...)
	return nil
}

// Settle loads a driver for each device, and returns when no more appear.
// It goes on for those that come later, until ctx ends, so the caller must not use l again.
func (l *Loader) Settle(ctx context.Context, log *slog.Logger) {
	for start, changed := time.Now(), time.Now(); time.Since(changed) < quiet && time.Since(start) < settleLimit; time.Sleep(pollEvery) {
		if l.loadNew(log) {
			changed = time.Now()
		}
	}
	go func() {
		for ; ctx.Err() == nil; time.Sleep(time.Second) {
			l.loadNew(log)
		}
	}()
}

// loadNew reports whether the kernel has had any event since the last call.
func (l *Loader) loadNew(log *slog.Logger) bool {
	now := text(l.sys + "/kernel/uevent_seqnum")
	if now == l.events {
		return false
	}
	l.events = now
	devices, _ := filepath.Glob(l.sys + "/bus/*/devices/*") // the pattern is valid
	for _, device := range devices {
		if alias := aliasOf(device); alias != "" && !l.seen[alias] {
			l.seen[alias] = true
			if err := l.Load(alias); err != nil {
				log.Warn("A device may lack its driver", "device", filepath.Base(device), "error", err)
			}
		}
	}
	return true
}

// aliasOf knows that some buses, such as MMC's, name the alias only in their events.
func aliasOf(device string) string {
	if alias := text(device + "/modalias"); alias != "" {
		return alias
	}
	_, rest, _ := strings.Cut("\n"+text(device+"/uevent"), "\nMODALIAS=")
	alias, _, _ := strings.Cut(rest, "\n")
	return alias
}

func text(file string) string {
	content, _ := os.ReadFile(file) // a device may go
	return strings.TrimSpace(string(content))
}
