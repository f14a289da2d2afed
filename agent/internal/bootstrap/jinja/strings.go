package jinja

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/nikolalohinski/gonja/v2/exec"
)

// These stand in for gonja's own, which give other results than Python's.
var (
	ownMethods = map[string]exec.Method[string]{
		"split": split(false), "rsplit": split(true), "replace": replace,
		"count": search(strings.Count), "find": search(strings.Index), "rfind": search(strings.LastIndex),
		"lstrip": strip(strings.TrimLeft), "rstrip": strip(strings.TrimRight),
	}
	ownFilters = map[string]exec.FilterFunction{"format": format, "reverse": reverse, "wordcount": wordcount}
)

var errArguments = errors.New("wrong arguments")

func argument(args *exec.VarArgs, index int, name string) *exec.Value {
	if index < len(args.Args) {
		return args.Args[index]
	} else if given := args.KwArgs[name]; given != nil {
		return given
	}
	return exec.AsValue(nil)
}

func count(v *exec.Value) int {
	if v.IsNil() {
		return -1
	}
	return v.Integer()
}

func split(fromRight bool) exec.Method[string] {
	return func(text string, _ *exec.Value, args *exec.VarArgs) (any, error) {
		separator, most := argument(args, 0, "sep"), count(argument(args, 1, "maxsplit"))
		if separator.IsNil() && most < 0 {
			return strings.Fields(text), nil
		} else if !separator.IsString() || separator.String() == "" {
			return nil, errArguments
		}
		parts := strings.Split(text, separator.String())
		switch rest := len(parts) - most; {
		case most < 0 || rest < 1:
			return parts, nil
		case fromRight:
			return slices.Insert(parts[rest:], 0, strings.Join(parts[:rest], separator.String())), nil
		}
		return append(parts[:most:most], strings.Join(parts[most:], separator.String())), nil
	}
}

func replace(text string, _ *exec.Value, args *exec.VarArgs) (any, error) {
	old, with := argument(args, 0, ""), argument(args, 1, "")
	if !old.IsString() || !with.IsString() {
		return nil, errArguments
	}
	return strings.Replace(text, old.String(), with.String(), count(argument(args, 2, "count"))), nil
}

func search(in func(text, part string) int) exec.Method[string] {
	return func(text string, _ *exec.Value, args *exec.VarArgs) (any, error) {
		if len(args.Args) != 1 {
			return nil, errArguments
		}
		return in(text, args.Args[0].String()), nil
	}
}

func strip(trim func(text, set string) string) exec.Method[string] {
	return func(text string, _ *exec.Value, args *exec.VarArgs) (any, error) {
		if set := argument(args, 0, ""); !set.IsNil() {
			return trim(text, set.String()), nil
		}
		return trim(text, " \t\r\n"), nil
	}
}

func reverse(_ *exec.Evaluator, in *exec.Value, _ *exec.VarArgs) *exec.Value {
	if !in.CanSlice() {
		return exec.AsValue(errArguments)
	} else if in.IsString() {
		letters := []rune(in.String())
		slices.Reverse(letters)
		return exec.AsValue(string(letters))
	}
	items := exec.ValuesList{}
	for i := in.Len() - 1; i >= 0; i-- {
		items = append(items, exec.ToValue(in.Index(i).Interface()))
	}
	return exec.AsValue(items)
}

var word = regexp.MustCompile(`[\pL\d_]+`)

func wordcount(_ *exec.Evaluator, in *exec.Value, _ *exec.VarArgs) *exec.Value {
	return exec.AsValue(len(word.FindAllString(in.String(), -1)))
}

var placeholder = regexp.MustCompile(`%[-+ 0#]*\d{0,3}(\.\d{1,3})?.?`)

func format(_ *exec.Evaluator, in *exec.Value, args *exec.VarArgs) *exec.Value {
	left, wrong := args.Args, false
	text := placeholder.ReplaceAllStringFunc(in.String(), func(spec string) string {
		if spec == "%%" {
			return "%"
		} else if len(left) == 0 {
			wrong = true
			return ""
		}
		v, verb := left[0], spec[len(spec)-1:]
		switch left = left[1:]; {
		case verb == "s":
			return fmt.Sprintf(spec, v.String())
		case strings.ContainsAny(verb, "dxXo") && v.IsNumber():
			return fmt.Sprintf(spec, v.Integer())
		case verb == "f" && v.IsNumber():
			return fmt.Sprintf(spec, v.Float())
		}
		wrong = true
		return ""
	})
	if wrong || len(left) > 0 {
		return exec.AsValue(errArguments)
	}
	return exec.AsValue(text)
}
