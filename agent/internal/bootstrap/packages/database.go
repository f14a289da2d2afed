package packages

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
)

// database is the program that knows what is installed.
type database string

const (
	dpkg database = "dpkg"
	rpm  database = "rpm"
)

// installed has the state of each package that has left a trace, by its name.
type installed map[string]string

// configOnly starts the state of a package that was removed, but not purged.
const configOnly = "config-files"

func (d database) list(ctx context.Context) (installed, error) {
	words := []string{"dpkg-query", "--show", "--showformat=${binary:Package} ${db:Status-Status} ${Version}\n"}
	if d == rpm {
		words = []string{"rpm", "--query", "--all", "--queryformat=%{NAME}.%{ARCH} %{EVR}\n"}
	}
	output, err := command(ctx, words...).Output()
	if err != nil {
		return nil, fmt.Errorf("list the packages: %s: %w", words[0], err)
	}
	all := installed{}
	for _, line := range slices.Sorted(strings.Lines(string(output))) { // rpm may have several versions of one
		if name, state, _ := strings.Cut(strings.TrimSpace(line), " "); !strings.HasPrefix(state, "not-installed") && !strings.HasPrefix(name, "gpg-pubkey.") {
			all[name] = strings.TrimSpace(all[name] + " " + state)
		}
	}
	return all, nil
}

// readOnly runs a command for which the paths before "--" cannot be changed.
const readOnly = `while [ "$1" != -- ]; do mount --bind -o ro "$1" "$1" || exit; shift; done; shift; exec "$@"`

// remove takes off no package but those named. A package's script may delete
// its data, so it gets no write access to what is protected.
func (d database) remove(ctx context.Context, names, protected []string) error {
	words := []string{"dpkg", "--purge"}
	if d == rpm {
		words = []string{"rpm", "--erase"}
	}
	if len(protected) > 0 {
		words = slices.Concat([]string{"unshare", "--mount", "/bin/sh", "-c", readOnly, "sh"}, protected, []string{"--"}, words)
	}
	if output, err := command(ctx, append(words, names...)...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, bytes.TrimSpace(output))
	}
	return nil
}

// fileOf returns one that is there for as long as the package is, or "".
func (d database) fileOf(ctx context.Context, name string) string {
	if d == dpkg {
		return "/var/lib/dpkg/info/" + name + ".list"
	}
	output, _ := command(ctx, "rpm", "--query", "--list", name).Output() // it may have no file
	files := slices.DeleteFunc(strings.Split(string(output), "\n"), func(line string) bool { return !strings.HasPrefix(line, "/usr/") })
	if len(files) == 0 {
		return ""
	}
	return files[len(files)-1]
}
