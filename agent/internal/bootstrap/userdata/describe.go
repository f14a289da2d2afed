package userdata

import (
	"bytes"
	"fmt"
	"strings"
)

// Describe says what the document would do, in order, or why it is refused. It shows no content and no command.
func (d Document) Describe(withImage bool) (lines []string, _ error) {
	read := d.InPlace
	if withImage {
		read = d.ForImage
		for _, p := range d.Parts {
			lines = append(lines, fmt.Sprintf("hand %s (%s) to the image's cloud-init", p.Name, p.Kind))
		}
	}
	plan, err := read()
	if err != nil {
		return nil, err
	}
	return append(lines, plan.describe()...), nil
}

func (p Plan) describe() (lines []string) {
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	files := func(deferred bool) {
		for _, f := range p.Files {
			if f.Defer == deferred && f.Append {
				add("append %d bytes to %s", len(f.Content), f.Path)
			} else if f.Defer == deferred {
				add("write %s (%d bytes)", f.Path, len(f.Content))
			}
		}
	}
	if len(p.BootCmd) > 0 {
		add("run bootcmd (%s)", count(len(p.BootCmd), "command"))
	}
	files(false)
	for _, t := range p.Tables {
		add("partition %s into %s, if clean.wipeDisks lists it", t.Device, count(len(t.Partitions), "part"))
	}
	for _, f := range p.Filesystems {
		add("format %s as %s, if clean.wipeDisks lists it", f.Device, f.Type)
	}
	for _, m := range p.Mounts {
		add("mount %s at %s", m.Source, m.Point)
	}
	for _, g := range p.Groups {
		add("make group %s", g.Name)
	}
	for _, u := range p.Users {
		add("set up user %s (%s, %s)", u.Name, count(len(u.AuthorizedKeys), "SSH key"), count(len(u.Sudo), "sudo rule"))
	}
	if len(p.RootKeys) > 0 {
		add("give root %s", count(len(p.RootKeys), "SSH key"))
	}
	if p.CACerts.RemoveDefaults {
		add("distrust the system's CAs")
	}
	if len(p.CACerts.Trusted) > 0 {
		add("trust %s", count(len(p.CACerts.Trusted), "CA"))
	}
	if p.NTP.Enabled {
		add("%s", strings.TrimSpace("set up the time service "+strings.Join(p.NTP.Sources(), ", ")))
	}
	lines = append(lines, p.Packages.Describe()...)
	files(true)
	for _, s := range p.Scripts {
		if s.Name == "runcmd" {
			add("run runcmd (%s)", count(len(p.RunCmd), "command"))
		} else {
			add("run the script %s (%s)", s.Name, count(bytes.Count(bytes.TrimSpace(s.Data), []byte("\n"))+1, "line"))
		}
	}
	for _, note := range p.Notes {
		add("note: %s", note)
	}
	switch s := p.Success; {
	case s.NeedsSentinel && s.Strict:
		add("succeed if every script ends with status 0, and %s exists", Sentinel)
	case s.NeedsSentinel:
		add("succeed if %s exists", Sentinel)
	default:
		add("succeed if every script and list of commands ends with status 0")
	}
	return lines
}

func count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}
