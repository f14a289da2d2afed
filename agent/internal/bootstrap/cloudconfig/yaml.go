package cloudconfig

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// maxBytes bounds all that the data holds, once it is decompressed and its
	// aliases are followed.
	maxBytes = 64 << 20
	// valueCost is charged for each value, so that empty ones are bounded too.
	valueCost = 64
	// maxProblems keeps an error small enough for a condition.
	maxProblems = 5
)

var (
	topKeyPattern = regexp.MustCompile(`^(\w{1,40}):`)
	linePattern   = regexp.MustCompile(`^line (\d+):`)
)

// reader gathers a document's problems, so that one error names several.
type reader struct {
	problems []string
	budget   int
	// forCloudInit passes what only the agent could not apply.
	forCloudInit bool
	// doubts has what that lets pass.
	doubts []string
}

func (r *reader) err() error {
	if len(r.problems) == 0 {
		return nil
	}
	shown := r.problems[:min(len(r.problems), maxProblems)]
	if more := len(r.problems) - len(shown); more > 0 {
		shown = append(shown, fmt.Sprintf("And %d more", more))
	}
	return errors.New(strings.Join(shown, ". "))
}

// value is a YAML node that knows its key. Reading it as the wrong type notes a
// problem and gives the zero value. Null reads as the zero value of any type.
type value struct {
	reader *reader
	node   *yaml.Node
	key    string
}

func readDocument(r *reader, s Source) (value, error) {
	text := strings.Repeat("\n", max(s.LinesBefore, 0)) + string(s.Text)
	if s.LinesBefore < 0 {
		_, text, _ = strings.Cut(text, "\n")
	}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	top := value{reader: r, node: &yaml.Node{}}
	for documents := 0; ; documents++ {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return top, nil
		case err != nil:
			return value{}, syntaxError(text, err)
		case documents > 0 && r.forCloudInit:
			return value{}, fmt.Errorf("a second YAML document starts on line %d, for which cloud-init would skip all the data; remove that '---'", document.Line)
		case top.null():
			top.node = document.Content[0]
		case !top.child("", document.Content[0]).null():
			return value{}, fmt.Errorf("a second YAML document starts on line %d; merge the two", document.Line)
		}
		if r.forCloudInit {
			if err := checkForPyYAML(text, &document); err != nil {
				return value{}, err
			}
		}
	}
}

// syntaxError adds the top-level key under which the parser gave up.
func syntaxError(text string, err error) error {
	cause, subject := strings.TrimPrefix(err.Error(), "yaml: "), "it"
	if strings.Contains(cause, "anchor") { // the one message that quotes its input
		cause = "a value starts with * and is no alias"
	}
	if match := linePattern.FindStringSubmatch(cause); match != nil {
		lines := strings.Split(text, "\n")
		// The parser counts from 0 for some errors, and from 1 for others.
		n, _ := strconv.Atoi(match[1])
		for _, line := range lines[:min(n, len(lines))] {
			if key := topKeyPattern.FindStringSubmatch(line); key != nil {
				subject = key[1]
			}
		}
		if n < len(lines) && strings.Contains(cause, "did not find expected") {
			if key := topKeyPattern.FindStringSubmatch(lines[n]); key != nil {
				subject = key[1]
			}
		}
	}
	return fmt.Errorf("%s is not valid YAML: %s; check the indentation and the quotes", subject, cause)
}

func (v value) fail(format string, args ...any) {
	v.reader.problems = append(v.reader.problems, v.say(format, args...))
}

func (v value) say(format string, args ...any) string {
	return fmt.Sprintf("%s (line %d) %s", cmp.Or(v.key, "the document"), v.node.Line, fmt.Sprintf(format, args...))
}

// limit is fail for what cloud-init takes.
func (v value) limit(format string, args ...any) {
	if !v.reader.forCloudInit {
		v.fail(format, args...)
	} else if len(v.reader.doubts) < maxProblems {
		v.reader.doubts = append(v.reader.doubts, "cloud-init may misread what is refused in place: "+v.say(format, args...))
	}
}

// spend reports whether the document is still within maxBytes.
func (v value) spend(bytes int) bool {
	if v.reader.budget < 0 {
		return false
	}
	if v.reader.budget -= bytes; v.reader.budget < 0 {
		v.fail("takes the data past its limit of %d MiB, decompressed; download large files in a command", maxBytes>>20)
	}
	return v.reader.budget >= 0
}

func (v value) child(key string, node *yaml.Node) value {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return value{v.reader, node, key}
}

// null is false for a list or a text under the tag !!null, which would be skipped.
func (v value) null() bool {
	n := v.node
	return n.IsZero() || n.ShortTag() == "!!null" && len(n.Content) == 0 && (n.Style&yaml.TaggedStyle == 0 || n.Value == "")
}

func (v value) isList() bool { return v.node.Kind == yaml.SequenceNode }

func (v value) empty() bool {
	return v.null() || v.node.Kind != yaml.ScalarNode && len(v.node.Content) == 0
}

func (v value) is(kind yaml.Kind, what string) bool {
	if !v.null() && v.node.Kind != kind {
		v.fail("must be %s", what)
	}
	return !v.null() && v.node.Kind == kind
}

func (v value) items() iter.Seq[value] {
	return func(yield func(value) bool) {
		if !v.is(yaml.SequenceNode, "a list") {
			return
		}
		for i, node := range v.node.Content {
			if !v.spend(valueCost) || !yield(v.child(fmt.Sprintf("%s[%d]", v.key, i), node)) {
				return
			}
		}
	}
}

func each[T any](v value, read func(value) T) (items []T) {
	for item := range v.items() {
		items = append(items, read(item))
	}
	return items
}

// oneOrEach takes a single value as a list of one.
func oneOrEach[T any](v value, read func(value) T) []T {
	if v.isList() || v.null() {
		return each(v, read)
	}
	return []T{read(v)}
}

// bytes gives a scalar as it was typed, so that 0640 and no stay text.
func (v value) bytes() string {
	if !v.is(yaml.ScalarNode, "text; put it in quotes") || !v.spend(len(v.node.Value)) {
		return ""
	}
	switch tag := v.node.ShortTag(); {
	case tag == "!!binary":
		return string(v.decodeBase64([]byte(v.node.Value)))
	case !strings.HasPrefix(tag, "!!"):
		v.fail("starts with !, which makes it a YAML tag; put it in quotes")
	}
	return v.node.Value
}

func (v value) text() string {
	text := v.bytes()
	if strings.Contains(text, "\x00") {
		v.fail("holds a NUL byte; remove it")
	}
	return text
}

// line is text that is bound for one line of a file.
func (v value) line() string {
	line := strings.TrimSpace(v.text())
	if strings.ContainsAny(line, "\r\n") {
		v.fail("must be one line")
	}
	return line
}

func (v value) matching(pattern *regexp.Regexp, what string) string {
	problems := len(v.reader.problems)
	line := v.line()
	if len(v.reader.problems) == problems && !pattern.MatchString(line) {
		v.limit("must be %s", what)
	}
	return line
}

func (v value) optionalFlag() *bool {
	flag := v.asFlag()
	if flag == nil && !v.null() {
		v.limit("must be true or false")
	}
	return flag
}

func (v value) asFlag() *bool {
	if v.node.Kind == yaml.ScalarNode && !v.null() {
		// Decode takes YAML 1.1's yes and no, as cloud-init does.
		if b, err := strconv.ParseBool(v.node.Value); err == nil || v.node.Decode(&b) == nil {
			return &b
		}
	}
	return nil
}

func (v value) isFalse() bool {
	flag := v.asFlag()
	return flag != nil && !*flag
}

func (v value) flag() bool {
	flag := v.optionalFlag()
	return flag != nil && *flag
}
