package cleanup

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"slices"
	"time"

	"github.com/hostlease/hostlease/agent/internal/rootfs"
	"github.com/hostlease/hostlease/agent/internal/system"
)

const snapLimit = 5 * time.Minute

// tenantsSnap reports whether a distribution's snap is installed, and not by the operator.
func (h Host) tenantsSnap(d distribution) bool {
	operators := slices.ContainsFunc(h.before.OperatorFiles, func(f operatorFile) bool { return f.Path == d.areas[0].path })
	return system.Pick(h.sys, d.snap, "") != "" && !operators && len(h.glob("/var/lib/snapd/snaps/"+d.snap+"_*.snap")) > 0
}

// holdsKept reports whether anything in the folder is to be kept.
func (h Host) holdsKept(folder string) bool {
	return h.kept(folder) || slices.ContainsFunc(h.keep, func(keep string) bool { return rootfs.Within(keep, folder) })
}

// Snaps has snapd remove the tenant's, since the next 'snap install' would
// otherwise do nothing. snapd deletes all of a snap's data and across mount
// points, so a snap with something to keep stays, and only loses its state.
func (h Host) Snaps() Task {
	return h.onMachine(func(context.Context) (changes []change, _ error) {
		for _, d := range h.distributions() {
			if !h.tenantsSnap(d) || h.holdsKept(d.areas[0].path) {
				continue
			}
			changes = append(changes, change{"remove snap " + d.snap, func(ctx context.Context) error {
				points, err := mountPoints()
				inside := func(point string) bool {
					return rootfs.WithinAny(point, h.placesOf(d.areas[0].path)) && !isKubeletDir(point)
				}
				if i := slices.IndexFunc(points, inside); i >= 0 {
					return rootfs.MountError(points[i])
				} else if err != nil {
					return err
				}
				ctx, cancel := context.WithTimeout(ctx, snapLimit)
				defer cancel()
				if out, err := exec.CommandContext(ctx, "snap", "remove", "--purge", d.snap).CombinedOutput(); err != nil {
					return fmt.Errorf("%w: %s; see 'snap changes'", err, bytes.TrimSpace(out))
				}
				return nil
			}})
		}
		return changes, nil
	})
}
