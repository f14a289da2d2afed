package jinja

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// gonja's errors are only text, and quote the template. These find the line and the names in them.
var (
	syntaxLine     = regexp.MustCompile(`(?i)\bline:? ([1-9]\d{0,8})`)
	evaluationLine = regexp.MustCompile(`at line (\d{1,9}): `)
	unknownName    = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`evaluate name "(\w{1,40})"|evaluate (\w{1,40}(?:\.\w{1,40}|\['[\w.-]{1,40}'\]){1,4}): (?:attribute|item) '[^ ]*' not found`)
	})
	unknownHelper = regexp.MustCompile(`(filter|test) '(\w+)' not found|unknown (method) '(\w+)'`)
	subscripts    = strings.NewReplacer("['", ".", "']", "")
)

const (
	notJinja    = "this is not valid jinja; mend it, or put text that is no jinja, such as {{.Id}} or ${#list}, between {% raw %} and {% endraw %}"
	unevaluable = "this jinja cannot be evaluated; check its variables, operands and arguments"
)

func unknownHelperCause(kind, name string) string {
	return fmt.Sprintf("there is no jinja %s %.40s; use one of jinja's own, since Ansible's are not here, or put the text between {%% raw %%} and {%% endraw %%}", kind, name)
}

func evaluationError(err error) *Error {
	said := err.Error()
	e := &Error{Line: lastNumber(evaluationLine, said), Cause: unevaluable}
	if strings.Contains(said, errTooLarge.Error()) {
		e.Cause = fmt.Sprintf("the template gives over %d MiB; download large files in a command", MaxBytes>>20)
	} else if m := unknownName().FindStringSubmatch(said); m != nil {
		e.Unknown = subscripts.Replace(m[1] + m[2])
		e.Cause = "the jinja variable " + e.Unknown + " is not known"
	} else if m := unknownHelper.FindStringSubmatch(said); m != nil {
		e.Cause = unknownHelperCause(m[1]+m[3], m[2]+m[4])
	}
	return e
}

// lastNumber is that of the innermost error.
func lastNumber(pattern *regexp.Regexp, said string) (n int) {
	if all := pattern.FindAllStringSubmatch(said, -1); all != nil {
		n, _ = strconv.Atoi(all[len(all)-1][1]) // it has nine digits at most
	}
	return n
}
