//go:build hosts

package hosts

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hostlease/hostlease/lab/internal/lab"
)

// surveyScript prints one fact about the host per line, as "kind subject details".
// It shares no code with the agent, and leaves out the service that it runs as.
const surveyScript = `
find / /run -xdev \( -type d -printf 'file %p %M %u:%g\n' \) -o -printf 'file %p %M %u:%g %s %l\n' 2>/dev/null | grep -v '[/:]run-u[0-9]*\.service'
find /etc -type f -exec sha256sum {} + | awk '{print "file", $2, $1}'
findmnt --list --noheadings --output TARGET,FSTYPE | sed 's/^/mount /; s/  */ /g'
ps -e -o cgroup:4096=,comm= | grep -v '/run-[a-z0-9]*\.service' | awk '$2 !~ /^\(/ {print "process", $2}'
find /sys/fs/cgroup -name 'kubepods*' -printf 'cgroup %p\n'
ip -brief link | awk '{print "interface", $1}'
ip -oneline address | awk '{print "address", $4, $2}'
ip route | sed 's/^/route /'
for save in iptables-nft-save ip6tables-nft-save iptables-legacy-save; do
	$save 2>/dev/null | awk -v save=$save '/^\*/ {table = $0} /^-A|^:[^ ]* -/ {sub(/ \[[0-9:]*\]$/, ""); print "rule", save, table, $0}'
done
systemctl list-unit-files --state=enabled --no-legend | awk '{print "unit", $1}'
`

func survey(s *lab.Server) sets.Set[string] {
	return sets.New(strings.Split(s.Run(surveyScript), "\n")...)
}

// documentedChanges reads the first column of the table in which the manual
// lists what differs after a release.
func documentedChanges(t *testing.T) *regexp.Regexp {
	t.Helper()
	manual, err := os.ReadFile("../../docs/reference/cleaning.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(manual), "\n## What differs afterwards\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var subjects []string
	for _, row := range regexp.MustCompile(`(?m)^\|[^|]*\|`).FindAllString(section, -1) {
		for _, name := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(row, -1) {
			subjects = append(subjects, strings.ReplaceAll(regexp.QuoteMeta(name[1]), `\*`, `[^/ ]*`))
		}
	}
	if len(subjects) == 0 {
		t.Fatal("docs/reference/cleaning.md has no table under 'What differs afterwards'")
	}
	return regexp.MustCompile(`^(file|unit) (` + strings.Join(subjects, "|") + `)($|[ /])`)
}

// wantAsBefore checks that the host differs only as the manual says, and in
// the facts that start with one of except.
func wantAsBefore(t *testing.T, s *lab.Server, before sets.Set[string], except ...string) {
	t.Helper()
	documented, after := documentedChanges(t), survey(s)
	for _, fact := range sets.List(before.SymmetricDifference(after)) {
		excepted := slices.ContainsFunc(except, func(prefix string) bool { return strings.HasPrefix(fact, prefix) })
		switch {
		case excepted || documented.MatchString(fact):
		case after.Has(fact):
			t.Errorf("%s has gained: %s", s.Name, fact)
		case fact != "process kubelet": // until it has joined, it exits and starts over
			t.Errorf("%s has lost: %s", s.Name, fact)
		}
	}
}
