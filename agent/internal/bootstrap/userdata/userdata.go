// Package userdata takes bootstrap data apart as cloud-init does, and renders its
// templates. It looks at no host, so its word is the same on any machine.
//
// What cloud-init would skip with only a warning is an error. No error quotes the data.
package userdata

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/jinja"
	"github.com/hostlease/hostlease/lease"
)

// maxBytes bounds all parts together, unpacked and rendered.
const maxBytes, maxParts, maxDepth = jinja.MaxBytes, 100, 8

// Kind is a part's MIME type.
type Kind string

// The kinds that the agent has to do with.
const (
	CloudConfig Kind = "text/cloud-config"
	Script      Kind = "text/x-shellscript"
	Boothook    Kind = "text/cloud-boothook"
	PartHandler Kind = "text/part-handler"
	template    Kind = "text/jinja2"
)

const (
	cloudConfigLine = "#cloud-config"
	// soleName is that of data which is no multipart.
	soleName = "bootstrap"
)

// firstLines tell each kind, with the longer of two that start alike first.
var firstLines = []struct {
	start string
	kind  Kind
}{
	{"#!", Script}, {"#cloud-config-archive", "text/cloud-config-archive"}, {"#cloud-config-jsonp", "text/cloud-config-jsonp"},
	{cloudConfigLine, CloudConfig}, {"#cloud-boothook", Boothook}, {"#part-handler", PartHandler},
	{"#include-once", "text/x-include-once-url"}, {"#include", "text/x-include-url"},
	{"", "text/x-shellscript-per-boot"}, {"", "text/x-shellscript-per-instance"}, {"", "text/x-shellscript-per-once"},
}

var templateLine = regexp.MustCompile(`\A(?i)##[ \t]*template:[ \t]*(\S*)[ \t]*(\n|\z)`)

// Part is a script, a cloud-config, or something that only cloud-init knows.
type Part struct {
	Kind Kind
	// Name orders the scripts.
	Name string
	// MergeType says how a cloud-config joins those before it.
	MergeType string
	Data      []byte
	// linesBefore counts those that came before Data, as the user sees it.
	linesBefore int
}

// Document is bootstrap data with no wrapper and no template left in it.
type Document struct {
	Parts []Part
	host  string
}

// Read gives the same document again for the result of [Document.Bytes].
func Read(ctx context.Context, data []byte, vars Variables) (Document, error) {
	r := reader{vars: vars, room: maxBytes}
	if err := r.read(ctx, Part{Data: data}, 0); err != nil {
		return Document{}, err
	}
	d := Document{r.parts, vars.Host}
	if len(d.Parts) == 0 {
		return Document{}, errors.New("it holds no script and no cloud-config; check its conditions, or its MIME boundary")
	}
	return d, d.checkParts()
}

type reader struct {
	vars  Variables
	parts []Part
	// count has the empty parts too, as cloud-init's numbers do, and entities the multiparts as well.
	count, entities, room int
}

func (r *reader) read(ctx context.Context, p Part, depth int) (err error) {
	if p.Data, err = lease.Unpack(p.Data, maxBytes); err != nil {
		return fmt.Errorf("%s %w", strings.TrimSpace("the part "+p.Name), err)
	}
	if r.room -= len(p.Data); depth > maxDepth || r.room < 0 {
		return errTooLarge
	}
	if p.Kind == "" && lease.IsMIME(p.Data) {
		r.room += len(p.Data) // its parts count
		return r.readMessage(ctx, p.Data, depth+1)
	}
	if r.count++; depth == 0 {
		p.Name = soleName
	}
	p.Name = cmp.Or(p.Name, fmt.Sprintf("part-%03d", r.count))
	if err := r.render(ctx, &p); err != nil {
		return p.blame(err)
	}
	if len(p.Data) == 0 {
		return nil
	}
	if err := p.classify(); err != nil {
		return p.blame(err)
	}
	r.parts = append(r.parts, p)
	return nil
}

var errTooLarge = fmt.Errorf("it has over %d MiB once it is unpacked and rendered, or over %d parts, or parts over %d deep; download large files in a command",
	maxBytes>>20, maxParts, maxDepth)

func (p Part) blame(err error) error {
	if p.Name == soleName {
		return err
	}
	return fmt.Errorf("part %s: %w", p.Name, err)
}

func (r *reader) render(ctx context.Context, p *Part) error {
	header := templateLine.FindSubmatch(p.Data)
	if header == nil && p.Kind != template {
		return nil
	}
	if header == nil || !strings.EqualFold(string(header[1]), "jinja") {
		return errors.New("it is a template, but does not say that it is jinja; start it with the line '## template: jinja'")
	}
	text, err := jinja.Render(ctx, p.Data, r.vars.scope())
	if err != nil {
		return r.vars.explain(err)
	}
	if r.room -= len(text) - len(p.Data); r.room < 0 {
		return errTooLarge
	}
	// The header has no jinja in it, but a tag after it may have trimmed its end.
	p.Data = bytes.TrimLeft(text[len(bytes.TrimSpace(header[0])):], " \t\r\n")
	p.linesBefore = bytes.Count(text[:len(text)-len(p.Data)], []byte("\n"))
	if p.Kind == template {
		p.Kind = ""
	}
	return nil
}

// classify goes by the first line, where cloud-init does.
func (p *Part) classify() error {
	if p.Kind == "" || p.Kind == Script {
		p.Kind = kindOf(p.Data)
	}
	switch {
	case p.Kind == "":
		return errors.New("it is neither a script nor a cloud-config; start it with a line such as #!/bin/sh or #cloud-config, after '## template: jinja' if it has that")
	case p.Kind != CloudConfig:
	case kindOf(p.Data) == CloudConfig:
		p.Data = slices.Concat([]byte(cloudConfigLine), p.Data[len(cloudConfigLine):])
	default:
		p.Data, p.linesBefore = slices.Concat([]byte(cloudConfigLine+"\n"), p.Data), p.linesBefore-1
	}
	return nil
}

func kindOf(data []byte) Kind {
	for _, l := range firstLines {
		if l.start != "" && len(data) >= len(l.start) && bytes.EqualFold(data[:len(l.start)], []byte(l.start)) {
			return l.kind
		}
	}
	return ""
}

func (d Document) checkParts() error {
	known, scripts := map[Kind]bool{}, map[string]bool{"runcmd": true}
	for _, l := range firstLines {
		known[l.kind] = true
	}
	for _, p := range d.Parts {
		if !known[p.Kind] && len(d.ofKind(PartHandler)) == 0 {
			return p.blame(fmt.Errorf("cloud-init would skip its Content-Type; write %s or %s", CloudConfig, Script))
		}
		if p.Kind == Script && scripts[p.Name] {
			return p.blame(errors.New("it has the filename of another script or of runcmd's, and cloud-init would run only one; give it its own"))
		}
		scripts[p.Name] = scripts[p.Name] || p.Kind == Script
	}
	return nil
}

func (d Document) ofKind(kind Kind) []Part {
	return slices.DeleteFunc(slices.Clone(d.Parts), func(p Part) bool { return p.Kind != kind })
}

// Format is that of [Document.Bytes].
func (d Document) Format() lease.Format {
	switch p := d.Parts[0]; {
	case p.Name != soleName || len(d.Parts) > 1 || p.MergeType != "":
	case p.Kind == Script:
		return lease.Script
	case p.Kind == CloudConfig:
		return lease.CloudConfig
	}
	return lease.CloudInit
}

// Bytes is the document as bootstrap data.
func (d Document) Bytes() []byte {
	if d.Format() == lease.CloudInit {
		return Multipart(d.Parts...)
	}
	return d.Parts[0].Data
}

// Text joins the parts' data, for a search in it.
func (d Document) Text() (text []byte) {
	for _, p := range d.Parts {
		text = append(append(text, p.Data...), '\n')
	}
	return text
}
