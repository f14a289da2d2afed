package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// decode fills c key by key, because the library's own errors name Go types
// where an operator needs the key.
func decode(data []byte, c *Config) error {
	documents := yaml.NewDecoder(bytes.NewReader(data))
	for first := true; ; first = false {
		var document yaml.Node
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%w; the syntax is 'key: value', indented with plain spaces and no tabs", err)
		}
		top := document.Content[0]
		if !first && !isNull(top) {
			return fmt.Errorf("line %d: a second YAML document starts; keep all keys in one", document.Line)
		}
		if err := decodeValue(top, "", reflect.ValueOf(c).Elem()); err != nil {
			return err
		}
	}
}

func isNull(n *yaml.Node) bool { return n.ShortTag() == "!!null" }

func decodeValue(n *yaml.Node, key string, into reflect.Value) error {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	switch kind := into.Kind(); {
	case isNull(n):
		// A blank is empty, not the default: "root:" from a template's unset
		// variable must not come to mean the real host.
		if kind != reflect.Struct {
			into.SetZero()
		}
		return nil
	case kind == reflect.Struct && n.Kind == yaml.MappingNode:
		return decodeKeys(n, key, into)
	case kind == reflect.Slice && n.Kind == yaml.SequenceNode:
		into.Set(reflect.MakeSlice(into.Type(), len(n.Content), len(n.Content)))
		for i, item := range n.Content {
			if err := decodeValue(item, fmt.Sprintf("%s[%d]", key, i), into.Index(i)); err != nil {
				return err
			}
		}
		return nil
	case n.Kind == yaml.ScalarNode && n.Decode(into.Addr().Interface()) == nil:
		return nil
	case key == "":
		return fmt.Errorf("line %d: the file must hold %s", n.Line, wanted(into.Type()))
	}
	return fmt.Errorf("line %d: %s must be %s", n.Line, key, wanted(into.Type()))
}

func decodeKeys(n *yaml.Node, parent string, into reflect.Value) error {
	if parent != "" {
		parent += "."
	}
	known := keys(into.Type())
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		name, line := pair[0].Value, pair[0].Line
		field := slices.IndexFunc(known, func(k string) bool { return strings.EqualFold(k, name) })
		switch {
		case field < 0:
			return fmt.Errorf("line %d: unknown key %q; the keys here are %s", line, parent+name, strings.Join(known, ", "))
		case known[field] != name:
			return fmt.Errorf("line %d: unknown key %q; letter case matters, so write %q", line, parent+name, known[field])
		case seen[name]:
			return fmt.Errorf("line %d: %s is set twice; keep one", line, parent+name)
		}
		seen[name] = true
		if err := decodeValue(pair[1], parent+name, into.Field(field)); err != nil {
			return err
		}
	}
	return nil
}

// keys lists a struct's YAML keys by field index. Untagged fields come last.
func keys(t reflect.Type) []string {
	var names []string
	for field := range t.Fields() {
		if name, ok := field.Tag.Lookup("yaml"); ok && name != "-" {
			names = append(names, name)
		}
	}
	return names
}

func wanted(t reflect.Type) string {
	switch {
	case t == reflect.TypeFor[time.Duration]():
		return "a duration with its unit, such as 15s or 2m"
	case t == reflect.TypeFor[Reboot]():
		return "auto, true or false"
	case t.Kind() == reflect.Uint16:
		return "a port number, up to 65535"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.Slice:
		return "a list, such as [a, b]"
	case t.Kind() == reflect.Struct:
		return "lines of 'key: value', with keys from " + strings.Join(keys(t), ", ")
	}
	return "one piece of text; put it in quotes"
}
