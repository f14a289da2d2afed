package bmc

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// No error here quotes a wanted value: under a misspelt name it may be a password.

// maxProblems bounds a refusal, and the search for near names.
const maxProblems = 8

// registry has a BIOS's own rules. Without any, the current values give the types.
type registry struct {
	Attributes   []attribute
	Dependencies []struct{ Dependency dependency }
}

type attribute struct {
	AttributeName, Type, ValueExpression string
	ReadOnly, Immutable, WriteOnly       bool
	Value                                []struct{ ValueName string }
	LowerBound, UpperBound               *int64
	MinLength, MaxLength                 *int64
	ScalarIncrement                      int64
}

type dependency struct {
	MapToAttribute, MapToProperty string
	MapToValue                    Value
	MapFrom                       []struct {
		MapFromAttribute, MapFromCondition, MapTerms string
		MapFromValue                                 Value
	}
}

var passwordName = regexp.MustCompile(`(?i)(password|passwd|passphrase|pwd|secret)(salt|hash)?([_#][0-9a-f]{1,4}|[0-9]*)$`)

// withoutPasswords also hides Dell's hashes and their salts, from which a password can be guessed.
func withoutPasswords(all Attributes) Attributes {
	for name, value := range all {
		if passwordName.MatchString(name) && value.isText() && value.String() != "" {
			all[name] = textValue("***")
		}
	}
	return all
}

func (g registry) attribute(name string) attribute {
	if i := slices.IndexFunc(g.Attributes, func(a attribute) bool { return a.AttributeName == name }); i >= 0 {
		return g.Attributes[i]
	}
	return attribute{AttributeName: name}
}

// compare returns the differences by name, or all that is wrong with wanted.
func (g registry) compare(current, pending Attributes, wanted map[string]string) (differences []Difference, _ error) {
	var problems []string
	after := maps.Clone(current)
	maps.Copy(after, pending)
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		value, err := g.attribute(name).parse(wanted[name], current)
		if err != nil {
			problems = append(problems, printable(name)+" "+err.Error())
		} else if value != current[name] || value != after[name] {
			differences = append(differences, Difference{Name: name, Current: current[name], Next: after[name], Wanted: value})
			after[name] = value
		}
		if len(problems) == maxProblems {
			break
		}
	}
	for _, d := range differences {
		a := g.attribute(d.Name)
		unlocked := g.locks(d.Name, current) && !g.locks(d.Name, after)
		if d.Wanted != d.Current && (a.Immutable || a.ReadOnly && !unlocked) {
			problems = append(problems, printable(d.Name)+" is read-only")
		}
	}
	if len(problems) > 0 {
		return nil, fmt.Errorf("%w: %s", ErrBadSetting, strings.Join(problems[:min(len(problems), maxProblems)], "; "))
	}
	return differences, nil
}

// locks says that other values make the attribute read-only, as a profile does with what it governs.
func (g registry) locks(name string, values Attributes) bool {
	for _, entry := range g.Dependencies {
		d, holds := entry.Dependency, false
		if d.MapToAttribute != name || d.MapToProperty != "ReadOnly" || d.MapToValue != "true" {
			continue
		}
		for i, from := range d.MapFrom {
			term := (values[from.MapFromAttribute] == from.MapFromValue) != (from.MapFromCondition == "NEQ")
			if i > 0 && from.MapTerms == "AND" {
				holds = holds && term
			} else {
				holds = holds || term
			}
		}
		if holds {
			return true
		}
	}
	return false
}

// parse gives text the attribute's type. The current value is always good.
func (a attribute) parse(text string, current Attributes) (Value, error) {
	now, known := current[a.AttributeName]
	_, notNumber := strconv.ParseFloat(string(now), 64)
	switch {
	case a.Type == "Password", a.WriteOnly, passwordName.MatchString(a.AttributeName) && len(a.Value) == 0:
		return "", errors.New("is a password; set it in the BMC's own interface")
	case !known:
		return "", errors.New("is unknown" + suggest(a.AttributeName, slices.Sorted(maps.Keys(current))))
	case text == now.String():
		return now, nil
	case len(a.Value) > 0:
		return a.parseChoice(text)
	case a.Type == "Boolean", now == "true", now == "false":
		return parseBoolean(text)
	case a.Type == "Integer", notNumber == nil:
		return a.parseInteger(text)
	case a.Type == "" && isBoolean(text):
		return textValue(spellLike(now.String(), text)), nil
	}
	return a.parseString(text)
}

// switches are the vendors' words for false and true. YAML makes a boolean of an unquoted On or No.
var switches = [][]string{{"false", "true"}, {"False", "True"}, {"Off", "On"}, {"No", "Yes"}, {"Disabled", "Enabled"}, {"Disable", "Enable"}}

func isBoolean(text string) bool { return slices.Contains(switches[0], text) }

// spellLike returns true or false in the words of the example, if that is a switch.
func spellLike(example, boolean string) string {
	for _, words := range switches {
		if slices.Contains(words, example) {
			return words[slices.Index(switches[0], boolean)]
		}
	}
	return boolean
}

func parseBoolean(text string) (Value, error) {
	if text = strings.ToLower(text); !isBoolean(text) {
		return "", errors.New("takes true or false")
	}
	return Value(text), nil
}

func (a attribute) parseChoice(text string) (Value, error) {
	var choices, meant []string
	for _, v := range a.Value {
		choice := v.ValueName
		if choices = append(choices, choice); choice == text {
			return textValue(choice), nil
		}
		if strings.EqualFold(choice, text) || isBoolean(text) && spellLike(choice, text) == choice {
			meant = append(meant, choice)
		}
	}
	if len(meant) != 1 {
		return "", errors.New("takes one of " + printable(strings.Join(choices, ", ")))
	}
	return textValue(meant[0]), nil
}

func (a attribute) parseInteger(text string) (Value, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if limits, ok := within(n, a.LowerBound, a.UpperBound); err != nil || !ok {
		return "", errors.New("takes a whole number" + limits)
	}
	if first := *cmp.Or(a.LowerBound, new(int64)); a.ScalarIncrement > 0 && (n-first)%a.ScalarIncrement != 0 {
		return "", fmt.Errorf("goes from %d in steps of %d", first, a.ScalarIncrement)
	}
	return Value(strconv.FormatInt(n, 10)), nil
}

func (a attribute) parseString(text string) (Value, error) {
	if limits, ok := within(int64(utf8.RuneCountInString(text)), a.MinLength, a.MaxLength); !ok || !utf8.ValidString(text) {
		return "", errors.New("takes a number of UTF-8 characters" + limits)
	}
	// An expression that only Perl can read is left to the BMC.
	if pattern, err := regexp.Compile(a.ValueExpression); err == nil && !pattern.MatchString(text) {
		return "", errors.New("must match " + printable(a.ValueExpression))
	}
	return textValue(text), nil
}

// within also words the limits, of which either may be nil.
func within(n int64, least, most *int64) (limits string, ok bool) {
	if ok = true; least != nil {
		limits, ok = fmt.Sprintf(" from %d", *least), n >= *least
	}
	if most != nil {
		limits, ok = fmt.Sprintf("%s up to %d", limits, *most), ok && n <= *most
	}
	return limits, ok
}
