package jinja

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"

	"github.com/nikolalohinski/gonja/v2/builtins"
	"github.com/nikolalohinski/gonja/v2/exec"
	"github.com/nikolalohinski/gonja/v2/nodes"
	"github.com/nikolalohinski/gonja/v2/parser"
	"github.com/nikolalohinski/gonja/v2/tokens"
)

// gonja passes an error on as a value, which its lists and tests take for any other.
// The filters and tests here fail on one, but for those that ask whether a variable exists.
var (
	forUnknown = []string{"default", "d", "defined", "undefined"}
	notFound   = regexp.MustCompile(`^[Uu]nable to evaluate (.*(name "\w+"|(attribute|item) \S+ not found))$`)
	readsFiles = []string{"include", "import", "from", "extends"}
)

// environment has what the source names, and notes where a statement could not be parsed.
type environment struct {
	exec.Environment
	fault *Error
}

func (s source) environment() (*environment, *Error) {
	filters, tests, statements := map[string]exec.FilterFunction{}, map[string]exec.TestFunction{}, map[string]parser.ControlStructureParser{}
	env := &environment{Environment: exec.Environment{
		Context: exec.EmptyContext().Update(builtins.GlobalFunctions), Methods: builtins.Methods,
		Filters: exec.NewFilterSet(filters), Tests: exec.NewTestSet(tests), ControlStructures: exec.NewControlStructureSet(statements),
	}}
	methods, plain := maps.Clone(ownMethods), exec.Environment{Tests: builtins.Tests}
	env.Methods.Str = exec.NewMethodSet(methods)
	env.Context.Set("none", nil)
	for i, token := range s.tokens {
		name := token.Val // map and select get theirs as text
		if method, ok := builtins.Methods.Str.Get(name); ok && methods[name] == nil {
			methods[name] = method
		}
		if filter, ok := builtins.Filters.Get(name); ok {
			if own := ownFilters[name]; own != nil {
				filter = own
			}
			filters[name] = func(e *exec.Evaluator, in *exec.Value, args *exec.VarArgs) *exec.Value {
				if err := faultOf(name, in, args); err != nil {
					return exec.AsValue(err)
				}
				return filter(e, in, args)
			}
		} else if s.has(i-1, tokens.Pipe, tokens.Name) {
			return nil, &Error{Line: token.Line, Cause: unknownHelperCause("filter", name)}
		}
		if builtins.Tests.Exists(name) {
			tests[name] = func(e *exec.Evaluator, in *exec.Value, args *exec.VarArgs) (bool, error) {
				plain.Context = e.Environment.Context
				result := (&exec.Evaluator{Config: e.Config, Environment: &plain}).ExecuteTestByName(name, in, args)
				return result.IsTrue(), cmp.Or(faultOf(name, in, args), errorIn(result))
			}
		}
		if parse, ok := builtins.ControlStructures.Get(name); ok && s.has(i-1, tokens.BlockBegin) {
			if statements[name] = env.located(parse); slices.Contains(readsFiles, name) {
				return nil, &Error{Line: token.Line, Cause: "a template can read no file; put its text in the template"}
			}
		}
	}
	return env, nil
}

func faultOf(helper string, in *exec.Value, args *exec.VarArgs) (first error) {
	if !slices.Contains(forUnknown, helper) || !notFound.MatchString(in.Error()) {
		first = errorIn(in)
	}
	for _, arg := range slices.AppendSeq(slices.Clone(args.Args), maps.Values(args.KwArgs)) {
		first = cmp.Or(first, errorIn(arg))
	}
	return first
}

func errorIn(v *exec.Value) (first error) {
	if v.IsError() {
		return errors.New(v.Error())
	}
	items, _ := v.Interface().(exec.ValuesList)
	for _, item := range items {
		first = cmp.Or(first, errorIn(item))
	}
	return first
}

// statement is at the line of its tag. gonja has some at what follows that.
type statement struct {
	exec.ControlStructure
	tag *tokens.Token
}

func (s statement) Position() *tokens.Token { return s.tag }

func (env *environment) located(parse parser.ControlStructureParser) parser.ControlStructureParser {
	return func(p, args *parser.Parser) (nodes.ControlStructure, error) {
		p.Stream().Backup()
		tag := p.Next()
		parsed, err := parse(p, args)
		if err != nil && env.fault == nil && (p.End() || !syntaxLine.MatchString(err.Error())) {
			env.fault = &Error{Line: tag.Line, Cause: notJinja}
		}
		if runnable, ok := parsed.(exec.ControlStructure); ok {
			return statement{runnable, tag}, err
		}
		return parsed, err
	}
}
