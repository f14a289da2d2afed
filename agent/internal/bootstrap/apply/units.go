package apply

import (
	"path/filepath"
	"regexp"
	"slices"

	"github.com/hostlease/hostlease/agent/internal/rootfs"
)

var (
	// unitFolders are in the order in which systemd searches them.
	unitFolders = []string{
		"/etc/systemd/system", "/run/systemd/system", "/usr/local/lib/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system",
	}
	// stoppable leaves out mounts and templates.
	stoppable = regexp.MustCompile(`^[\w.-]+\.(service|socket|timer|path)$`)
)

// unitFile returns where the file that defines a unit leads, or "".
func (w *work) unitFile(unit string) string {
	for _, folder := range unitFolders {
		if name, err := w.tree.Resolve(filepath.Join(folder, unit)); err == nil && w.tree.Has(name.Path()) {
			return name.Path()
		}
	}
	return ""
}

// newUnit reports whether writing the file defines a unit that the host lacks.
// Such a unit would run on after its file is gone.
func (w *work) newUnit(name rootfs.Name) (unit string, isNew bool) {
	unit = filepath.Base(string(name))
	return unit, slices.Contains(unitFolders, name.Parent().Path()) && stoppable.MatchString(unit) && w.unitFile(unit) == ""
}
