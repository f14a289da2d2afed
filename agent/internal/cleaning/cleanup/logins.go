package cleanup

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
)

// asLeft reports whether nobody has edited a file of Made.Left since the bootstrap did.
func (h Host) asLeft(path string) bool {
	return h.made.Left[path] != "" && h.identity(path) == h.made.Left[path]
}

func (h Host) linesOf(path string) []string {
	return slices.Collect(strings.Lines(string(h.read(path))))
}

func (h Host) addedKeys(written map[string]string, before Snapshot) map[string][]string {
	added := map[string][]string{}
	for path := range written {
		_, had := before.Files[path]
		i := slices.IndexFunc(before.Copies, func(f operatorFile) bool { return f.Path == path })
		if !strings.HasSuffix(path, authorizedKeys) || had && i < 0 {
			continue
		}
		for _, line := range h.linesOf(path) {
			if key := strings.TrimSpace(line); key != "" && (i < 0 || !strings.Contains(string(before.Copies[i].Data), key)) {
				added[path] = append(added[path], key)
			}
		}
	}
	return added
}

// loginChanges puts back a file that is as the bootstrap left it. One that was edited since loses only the bootstrap's keys.
func (h Host) loginChanges(going map[string]bool) (changes []change) {
	replace := func(text string, f operatorFile) {
		if !going[f.Path] && !h.isLink(f.Path) && h.canRemove(f.Path, nil) && !h.kept(f.Path) {
			going[f.Path] = true
			changes = append(changes, change{text + f.Path, func(context.Context) error { return cmp.Or(h.unlink(f.Path), h.remake(f)) }})
		}
	}
	for _, f := range h.made.Copies {
		if h.asLeft(f.Path) {
			replace("put back ", f)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(h.made.Keys)) {
		lines, tenants := h.linesOf(path), setOf(h.made.Keys[path])
		rest := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return tenants[strings.TrimSpace(line)] })
		if f, err := h.readOperatorFile(path, 0); err == nil && len(rest) < len(lines) {
			f.Data = []byte(strings.Join(rest, ""))
			replace("remove the bootstrap's keys from ", f)
		}
	}
	return changes
}
