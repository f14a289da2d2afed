package firstboot

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/userdata"
	"github.com/hostlease/hostlease/agent/internal/rootfs"
)

// boothook runs at each boot, before any of the user's data. The last of the
// files is the marker: once it is on disk the agent may start, and nothing is
// copied again. cloud-init logs the output, so no secret is in the text.
// Only a test sets root.
func boothook(r Request, success userdata.Success, files []installed, root string) []byte {
	var script bytes.Buffer
	line := func(format string, args ...any) { fmt.Fprintf(&script, format+"\n", args...) }
	at := func(path string) string { return quote(root + path) }
	last := len(files) - 1
	line("#!/bin/sh\nset -e\nif cd %s 2>/dev/null; then", at(stagingFolder))
	line(`  if [ -e %d ] && [ "$(cat %[1]d)" != "$(cat %s 2>/dev/null)" ]; then`, last, at(files[last].path))
	line("    if [ -e %s ]; then sh %[1]s || true; fi", networkScript)
	line("    install -d -m 700 %s", at(r.Config.StateDir))
	for i, f := range files {
		if i == last {
			line("    sync")
		}
		line("    install -D -T -m %o %d %s", f.mode, i, at(f.path))
	}
	line("    cat %s >%s", at("/etc/hostname"), at("/proc/sys/kernel/hostname"))
	line("    touch %s", at(scriptsDue))
	if success.NeedsSentinel {
		line("    touch %s", at(sentinelDue))
	}
	line("  fi")
	// SELinux gives a new file its folder's label, or one of cloud-init's own.
	line("  if [ -e %s ]; then restorecon -i %s %s || true; fi", at(rootfs.SELinuxMode), at(networkSettingsPath), strings.Join(withFolders(files, at), " "))
	line("  systemctl enable %s\n  sync\n  cd /\n  rm -r %s\nfi", unitName, at(stagingFolder))
	// The unit's turn comes only after bootcmd, which may hang.
	line("if systemctl -q is-enabled %s; then systemctl start --job-mode=ignore-dependencies %[1]s; fi", unitName)
	return script.Bytes()
}

// withFolders returns a word for each file, and for each folder above one.
func withFolders(files []installed, word func(path string) string) (words []string) {
	for _, f := range files {
		for path := f.path; path != filepath.Dir(path); path = filepath.Dir(path) {
			words = append(words, word(path))
		}
	}
	slices.Sort(words)
	return slices.Compact(words)
}

// lastScript runs after the user's.
func lastScript(root string) []byte {
	return fmt.Appendf(nil, "#!/bin/sh\nrm -f %s\nsync %s\n", quote(root+scriptsDue), quote(root+cloudFolder))
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
