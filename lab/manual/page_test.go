package manual

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	tables "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"
)

type page struct {
	file   string
	source []byte
	tree   ast.Node
}

func readPage(file string) (page, error) {
	source, err := os.ReadFile(file)
	return page{file, source, goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))}, err
}

func walk(tree ast.Node, visit func(ast.Node)) {
	visit(tree)
	for child := tree.FirstChild(); child != nil; child = child.NextSibling() {
		walk(child, visit)
	}
}

// faults checks each node, and puts its line before what is wrong with it.
func (p page) faults(check func(ast.Node) error) (faults []error) {
	walk(p.tree, func(node ast.Node) {
		if err := check(node); err != nil {
			faults = append(faults, fmt.Errorf("%d: %w", 1+bytes.Count(p.source[:max(node.Pos(), 0)], []byte("\n")), err))
		}
	})
	return faults
}

func (p page) text(node ast.Node) (all string) {
	walk(node, func(node ast.Node) {
		if part, ok := node.(*ast.Text); ok {
			all += string(part.Value(p.source))
		}
	})
	return all
}

func (p page) checkLinks() []error {
	return p.faults(func(node ast.Node) error {
		switch node := node.(type) {
		case *ast.Link:
			return p.checkLink(string(node.Destination))
		case *ast.Image:
			return p.checkLink(string(node.Destination))
		}
		return nil
	})
}

func (p page) checkLink(link string) error {
	to, err := url.Parse(link)
	if err != nil || to.IsAbs() {
		return err
	}
	file := p.file
	if to.Path != "" {
		file = filepath.Join(filepath.Dir(file), to.Path)
	}
	if _, err := os.Stat(file); err != nil {
		return fmt.Errorf("the link %s leads to no file", link)
	}
	if to.Fragment == "" {
		return nil
	}
	target, err := readPage(file)
	if err == nil && !target.anchors()[to.Fragment] {
		return fmt.Errorf("the link %s leads to no heading", link)
	}
	return err
}

var notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)

// anchors are those that GitHub gives the headings.
func (p page) anchors() map[string]bool {
	anchors := map[string]bool{}
	walk(p.tree, func(node ast.Node) {
		if node.Kind() != ast.KindHeading {
			return
		}
		first := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(p.text(node)), ""), " ", "-")
		anchor := first
		for n := 1; anchors[anchor]; n++ {
			anchor = fmt.Sprintf("%s-%d", first, n)
		}
		anchors[anchor] = true
	})
	return anchors
}

func (p page) checkCode() []error {
	return p.faults(func(node ast.Node) error {
		switch node := node.(type) {
		case *ast.CodeSpan:
			if p.isUnderFlag(node.Parent()) {
				return checkOwnFlag(p.text(node))
			}
			return checkInline(p.text(node))
		case *ast.CodeBlock:
			return errors.New("put a fence around this block, and name its language")
		case *ast.FencedCodeBlock:
			if p.isMarked(node) {
				return nil
			}
			if err := checkBlock(string(node.Language(p.source)), string(node.Lines().Value(p.source))); err != nil {
				return fmt.Errorf("%w\nIf the block is right and cannot be checked, put <!-- unchecked: WHY --> before it", err)
			}
		}
		return nil
	})
}

// isUnderFlag reports whether a node is a cell of a table's first column, and that is called Flag.
func (p page) isUnderFlag(cell ast.Node) bool {
	if cell.Kind() != tables.KindTableCell || cell.PreviousSibling() != nil {
		return false
	}
	header := cell.Parent().Parent().FirstChild()
	return p.text(header.FirstChild()) == "Flag"
}

var marker = regexp.MustCompile(`^<!-- unchecked: \S.* -->`)

func (p page) isMarked(block ast.Node) bool {
	comment, ok := block.PreviousSibling().(*ast.HTMLBlock)
	return ok && marker.Match(comment.Lines().Value(p.source))
}

var (
	prompted         = regexp.MustCompile(`(?m)^[$#] ((?:.*\\\n)*.*)`)
	kickstartScripts = regexp.MustCompile(`(?ms)^%(?:pre|post)\b.*?\n(.*?)^%end`)
)

func checkBlock(language, code string) error {
	scripts := func(pattern *regexp.Regexp) (err error) {
		for _, match := range pattern.FindAllStringSubmatch(code, -1) {
			err = errors.Join(err, checkScript(match[1]))
		}
		return err
	}
	switch {
	case kickstartScripts.MatchString(code):
		return scripts(kickstartScripts)
	case language == "console" && prompted.MatchString(code):
		return scripts(prompted)
	case language == "sh":
		return checkScript(code)
	case language == "yaml":
		return checkYAML(code)
	case language == "json":
		return json.Unmarshal([]byte(code), new(json.RawMessage))
	case language == "text", language == "mermaid": // nobody types these
		return nil
	}
	return fmt.Errorf("no rule checks a block in the language %q; output and drawings are text", language)
}
