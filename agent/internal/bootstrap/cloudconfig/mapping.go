package cloudconfig

import (
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxDepth bounds what aliases could make endless.
const maxDepth = 16

var keyPattern = regexp.MustCompile(`^[\w./<-]{1,40}$`)

func (v value) isMapping() bool { return v.node.Kind == yaml.MappingNode }

// pairs gives a mapping's keys and values, and then those that "<<" adds to them.
func (v value) pairs() iter.Seq2[value, value] {
	return func(yield func(key, v value) bool) { v.walk(map[string]int{}, 1, yield) }
}

func (v value) pairsIfMapping() iter.Seq2[value, value] {
	if !v.isMapping() {
		return func(func(value, value) bool) {}
	}
	return v.pairs()
}

// walk notes which of the mappings gave each name first, since that one wins.
func (v value) walk(givenBy map[string]int, depth int, yield func(key, v value) bool) bool {
	if !v.is(yaml.MappingNode, "a mapping of keys to values") {
		return true
	}
	var merged []value
	me := len(givenBy) + 1
	for pair := range slices.Chunk(v.node.Content, 2) {
		if !v.spend(valueCost) {
			return false
		}
		name := v.child("", pair[0]).node.Value // of an alias, what it stands for
		if pair[0].ShortTag() == "!!merge" && depth < maxDepth {
			merged = append(merged, oneOrEach(v.child(v.key, pair[1]), func(from value) value { return from.child(v.key, from.node) })...)
			continue
		}
		if by, given := givenBy[name]; given && by != me {
			continue
		}
		if givenBy[name] = me; !keyPattern.MatchString(name) {
			name = "<a key>" // more likely a value that has slipped
		}
		path := strings.TrimPrefix(v.key+"."+name, ".")
		if !yield(v.child(path, pair[0]), v.child(path, pair[1])) {
			return false
		}
	}
	return !slices.ContainsFunc(merged, func(from value) bool { return !from.walk(givenBy, depth+1, yield) })
}

// fields has a reader for each key that a mapping may hold.
type fields map[string]func(value)

func (f fields) with(others ...fields) fields {
	for _, other := range others {
		maps.Copy(f, other)
	}
	return f
}

func (v value) fields(known fields) { v.fieldsOr(known, known.refuse) }

// hyphenatedFields takes each name with hyphens too, where cloud-init does.
func (v value) hyphenatedFields(known fields) {
	v.readFields(known, strings.NewReplacer("-", "_").Replace, known.refuse)
}

func (f fields) refuse(_ string, key, _ value) {
	usable := slices.DeleteFunc(slices.Sorted(maps.Keys(f)), func(name string) bool { return slices.Contains(onlyEmpty, name) })
	key.limit("is not supported; remove it, or use one of %s", strings.Join(usable, ", "))
}

func (v value) fieldsOr(known fields, other func(name string, key, v value)) {
	v.readFields(known, func(name string) string { return name }, other)
}

func (v value) readFields(known fields, spell func(string) string, other func(name string, key, v value)) {
	seen := map[string]bool{}
	for key, v := range v.pairs() {
		name := spell(key.node.Value)
		if seen[name] {
			key.limit("is given twice; merge the two")
		}
		seen[name] = true
		if read := known[name]; read != nil {
			read(v)
		} else if meant := strings.ToLower(strings.ReplaceAll(name, "-", "_")); known[meant] != nil {
			key.fail("would be skipped by cloud-init; write %s", meant)
		} else {
			other(name, key, v)
		}
	}
}

// onlyEmpty are the keys that [unless] reads.
var onlyEmpty = []string{"cmd", "config", "snap", "snapuser", "source", "ssh_import_id", "ssh_redirect_user"}

// unless returns the reader of a key that passes only if it asks for nothing.
func unless(remedy string) func(value) {
	return func(v value) {
		if !v.empty() && !v.isFalse() && !v.reader.forCloudInit {
			v.fail("is not supported; %s", remedy)
		}
	}
}
