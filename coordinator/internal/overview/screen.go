package overview

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/hostlease/hostlease/lease"
)

// maxRemedyBytes holds the coordinator's own messages whole. A longer one quotes a host, and loses its middle.
const maxRemedyBytes = 600

// Screen is a terminal's size.
type Screen struct{ Columns, Rows int }

func (s Screen) rowsFor(lines ...string) (rows int) {
	for _, line := range lines {
		rows += 1 + max(0, utf8.RuneCountInString(line)-1)/s.Columns
	}
	return rows
}

// list joins as many items as fit into one row, and at least one.
func (s Screen) list(start string, items []string) string {
	const room = len(", and 99999 more")
	line := start + items[0]
	for i, item := range items[1:] {
		if len(line)+len(", ")+len(item)+room > s.Columns {
			return fmt.Sprintf("%s, and %d more", line, len(items)-1-i)
		}
		line += ", " + item
	}
	return line
}

// Write prints the Report on one screen. Every cause gets its line before any gets its remedy.
func (r *Report) Write(out io.Writer, s Screen) error {
	const cut = "There is more than fits; -o json has it all."
	lines := r.head(s)
	free := s.Rows - s.rowsFor(lines...) - s.rowsFor(cut, "the next prompt")
	var titles []string
	for _, c := range r.Causes {
		title := r.title(c, s)
		if s.rowsFor(title) > free {
			break
		}
		titles, free = append(titles, title), free-s.rowsFor(title)
	}
	whole := len(titles) == len(r.Causes)
	for i, title := range titles {
		lines = append(lines, title)
		if remedy := remedy(r.Causes[i]); s.rowsFor(remedy) <= free {
			lines, free = append(lines, remedy), free-s.rowsFor(remedy)
		} else {
			whole = false
		}
	}
	if !whole {
		lines = append(lines, cut)
	}
	_, err := fmt.Fprintln(out, strings.Join(lines, "\n"))
	return err
}

func (r *Report) head(s Screen) (lines []string) {
	switch r.Coordinator {
	case NotRunning:
		lines = append(lines, fmt.Sprintf("The coordinator is not running, so all of this may be stale. See 'kubectl -n %s get pods'.", r.Namespace))
	case Unknown:
		lines = append(lines, "The coordinator's Lease cannot be read, so all of this may be stale. See that it runs; with --leader-elect=false it has no Lease.")
	}
	lines = append(lines, fmt.Sprintf("%s in %s: %s", plural(r.Hosts, Host), r.Namespace, cmp.Or(strings.Join(counted(r.Phases), ", "), "none has joined yet")))
	if len(r.AgentVersions) > 0 {
		lines = append(lines, s.list("Agents: ", counted(r.AgentVersions)))
	}
	if len(r.UnderWay) > 0 {
		lines = append(lines, s.list("Under way: ", counted(r.UnderWay)))
	}
	for _, why := range r.Unread {
		lines = append(lines, "Not shown: "+lease.Message(why, 2*s.Columns))
	}
	if lines = append(lines, ""); len(r.Causes) == 0 && r.Coordinator != NotRunning && len(r.Unread) == 0 {
		lines = append(lines, "Nothing needs a person.")
	}
	return lines
}

func (r *Report) title(c *Cause, s Screen) string {
	var names []string
	for _, o := range c.Objects {
		if o.Namespace == r.Namespace {
			names = append(names, o.Name)
		} else {
			names = append(names, o.Namespace+"/"+o.Name)
		}
	}
	return s.list(fmt.Sprintf("%s/%s, %s: ", c.Condition, c.Reason, plural(len(names), c.Kind)), names)
}

// remedy is the first object's. The lines after a message's first are a program's output.
func remedy(c *Cause) string {
	return "  " + c.Objects[0].Name + ": " + lease.Message(lease.Headline(c.Objects[0].Message), maxRemedyBytes)
}

func counted(counts map[string]int) (items []string) {
	for _, name := range commonestFirst(counts) {
		items = append(items, fmt.Sprint(counts[name], " ", name))
	}
	return items
}

func plural(n int, kind Kind) string {
	if n == 1 {
		return "1 " + string(kind)
	}
	return fmt.Sprintf("%d %ss", n, kind)
}
