package cloudconfig

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// mergers has the options for cloud-init's "list", "dict" and "str".
type mergers map[string][]string

var mergerPattern = regexp.MustCompile(`^\s*(list|dict|str)\s*\(([\w\s,]*)\)\s*$`)

const aMerger = "must be such as 'list(append)+dict(no_replace,recurse_list)+str()'"

// merge joins the sources as cloud-init does. Unless one says otherwise, its keys replace the earlier ones.
func (c *Config) merge(r *reader, sources []Source) (value, error) {
	all := value{reader: r, node: &yaml.Node{}}
	for _, s := range sources {
		next, err := readDocument(r, s)
		if err != nil {
			return value{}, err
		}
		if all.empty() || next.empty() || !next.isMapping() || !all.isMapping() {
			if !next.empty() {
				all = next
			}
			continue
		}
		how := mergers{}
		for key, v := range next.pairs() {
			if key.node.Value == "merge_how" || key.node.Value == "merge_type" {
				how.read(v)
			}
		}
		if how.parse(next.child("Merge-Type", next.node), s.MergeType); len(how) == 0 {
			how["dict"] = []string{"replace"}
		}
		all.node = how.mappings(all, next, 0, func(key, winner string) {
			c.Notes = append(c.Notes, fmt.Sprintf("%s of part %s %s; to have both, give that part merge_how: 'list(append)+dict(recurse_list)+str()'", key, s.Name, winner))
		})
	}
	return all, nil
}

func (m mergers) read(v value) {
	if !v.isList() {
		m.parse(v, v.line())
		return
	}
	for entry := range v.items() {
		var name string
		var settings []string
		entry.fields(fields{"name": func(v value) { name = v.line() }, "settings": func(v value) { settings = v.lines() }})
		m.parse(entry, name+"("+strings.Join(settings, ",")+")")
	}
}

func (m mergers) parse(at value, text string) {
	for one := range strings.FieldsFuncSeq(strings.ToLower(strings.ReplaceAll(text, "-", "_")), func(r rune) bool { return r == '+' }) {
		if match := mergerPattern.FindStringSubmatch(one); match == nil {
			at.fail(aMerger)
		} else if _, given := m[match[1]]; !given {
			m[match[1]] = strings.Fields(strings.ReplaceAll(match[2], ",", " "))
		}
	}
}

func (m mergers) has(merger string, options ...string) bool {
	return slices.ContainsFunc(m[merger], func(option string) bool { return slices.Contains(options, option) })
}

// mappings changes neither of the two, since an alias may share them.
func (m mergers) mappings(old, next value, depth int, lost func(key, winner string)) *yaml.Node {
	merged, places := &yaml.Node{Kind: yaml.MappingNode, Line: old.node.Line}, map[string]int{}
	if _, given := m["dict"]; !given {
		next.limit("has a merge_how without dict(), with which cloud-init drops all of it; it " + aMerger)
	}
	for key, v := range old.pairs() {
		merged.Content = append(merged.Content, key.node, v.node)
		places[key.node.Value] = len(merged.Content) - 1
	}
	for key, v := range next.pairs() {
		i, both := places[key.node.Value]
		if !both {
			merged.Content = append(merged.Content, key.node, v.node)
			continue
		}
		before := v.child(v.key, merged.Content[i])
		switch recurse := m.has("dict", "recurse_list", "recurse_array"); {
		case strings.HasPrefix(v.key, "merge_"):
		case m.has("dict", "replace"):
			merged.Content[i] = v.node
			lost(v.key, "replaces that of an earlier part")
		case before.isMapping() && v.isMapping() && depth < maxDepth:
			merged.Content[i] = m.mappings(before, v, depth+1, lost)
		case recurse && before.isList() && v.isList() && v.spend(8*(len(before.node.Content)+len(v.node.Content))):
			merged.Content[i] = &yaml.Node{Kind: yaml.SequenceNode, Line: v.node.Line, Content: m.lists(before, v)}
		case m.has("dict", "recurse_str") && m.has("str", "append"):
			v.limit("would be joined to an earlier part's text; write it whole in one part")
		default:
			lost(v.key, "gives way to that of an earlier part")
		}
	}
	return merged
}

func (m mergers) lists(old, next value) []*yaml.Node {
	switch {
	case m.has("list", "append"):
		return slices.Concat(old.node.Content, next.node.Content)
	case m.has("list", "prepend"):
		return slices.Concat(next.node.Content, old.node.Content)
	}
	next.limit("would be mixed item by item with an earlier part's list; use list(append) or list(prepend) in merge_how")
	return slices.Concat(old.node.Content, next.node.Content)
}
