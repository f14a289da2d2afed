package jinja

import (
	"cmp"
	"errors"
	"io"
	"regexp"
	"strings"

	"github.com/nikolalohinski/gonja/v2/config"
	"github.com/nikolalohinski/gonja/v2/exec"
	"github.com/nikolalohinski/gonja/v2/loaders"
)

var (
	errNoFiles     = errors.New("a template can read no file")
	errTooLarge    = errors.New("the result is too large")
	errHoldsAFault = errors.New("a list holds an error")
	// printedError is how gonja prints such an item.
	printedError = regexp.MustCompile(`<(errors|fmt)\.\w+ Value>`)
)

// render has no limits but that on the result's size.
func render(text string, scope Scope) (_ string, fault *Error) {
	defer func() {
		if recover() != nil { // as gonja does on 1 % 0
			fault = &Error{Cause: unevaluable}
		}
	}()
	settings := config.New()
	settings.StrictUndefined, settings.TrimBlocks, settings.KeepTrailingNewline = true, true, true
	s, fault := lex(text, settings)
	text, unsupported := s.adjusted()
	env, unknown := s.environment()
	if fault = cmp.Or(fault, unsupported, unknown); fault != nil {
		return "", fault
	}
	template, err := exec.NewTemplate("", settings, &oneText{text: text}, &env.Environment)
	if err != nil {
		return "", cmp.Or(env.fault, &Error{Line: lastNumber(syntaxLine, strings.Replace(err.Error(), text, "", 1)), Cause: notJinja})
	}
	var out result
	if err := template.Execute(&out, exec.NewContext(scope.values())); err != nil {
		return "", evaluationError(err)
	}
	return out.text.String(), nil
}

func (s Scope) values() map[string]any {
	values := map[string]any{}
	for name, text := range s.Strings {
		values[name] = text
	}
	for name, scope := range s.Scopes {
		values[name] = scope.values()
	}
	return values
}

// oneText is a loader that has only the template itself.
type oneText struct {
	text string
	read bool
}

func (l *oneText) Read(string) (io.Reader, error) {
	if l.read {
		return nil, errNoFiles
	}
	l.read = true
	return strings.NewReader(l.text), nil
}

func (*oneText) Resolve(string) (string, error)         { return "", errNoFiles }
func (*oneText) Inherit(string) (loaders.Loader, error) { return nil, errNoFiles }

type result struct{ text strings.Builder }

func (r *result) Write(data []byte) (int, error) {
	if r.text.Len()+len(data) > MaxBytes {
		return 0, errTooLarge
	}
	if printedError.Match(data) {
		return 0, errHoldsAFault
	}
	return r.text.Write(data)
}
