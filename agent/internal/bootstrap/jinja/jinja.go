// Package jinja renders a template as cloud-init does, but refuses an unknown variable.
//
// A template reads no file. It runs in a copy of this program, whose time and
// memory the kernel limits. No error quotes its text, which may hold secrets.
package jinja

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"time"
	"unicode/utf8"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

const (
	// MaxBytes bounds a result.
	MaxBytes    = 8 << 20
	timeLimit   = 5 * time.Second
	memoryLimit = 512 << 20
	// ProcessName is argv[0] of the renderer.
	ProcessName = "hostlease-jinja"
)

// Scope has the variables, as strings and as scopes within it.
type Scope struct {
	Strings map[string]string
	Scopes  map[string]Scope
}

// Error is a fault in a template.
type Error struct {
	// Line counts from 1, and is 0 if it is not known.
	Line int
	// Unknown is the variable that is missing, if that is the Cause.
	Unknown string
	Cause   string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Cause
	}
	return fmt.Sprintf("line %d: %s", e.Line, e.Cause)
}

type request struct {
	Text  string
	Scope Scope
}

type answer struct {
	Text  string
	Error *Error
}

var opening = regexp.MustCompile(`\{[{%#]`)

// Render returns an [*Error] for a fault in the template.
func Render(ctx context.Context, text []byte, scope Scope) ([]byte, error) {
	if !opening.Match(text) {
		return text, nil
	}
	if !utf8.Valid(text) {
		return nil, &Error{Cause: "the template is not UTF-8; save it as that, and put binary content in base64"}
	}
	asked, err := json.Marshal(request{string(text), scope})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/proc/self/exe")
	cmd.Args, cmd.Env, cmd.Stdin = []string{ProcessName}, []string{"GOTRACEBACK=none"}, bytes.NewReader(asked)
	output, err := cmd.Output()
	if _, ended := errors.AsType[*exec.ExitError](err); ended || err != nil && ctx.Err() != nil {
		return nil, &Error{Cause: fmt.Sprintf("the template needs over %s or %d MiB of memory; shorten its loops, and end its recursion", timeLimit, memoryLimit>>20)}
	}
	var a answer
	if err == nil {
		err = json.Unmarshal(output, &a)
	}
	if err != nil {
		return nil, fmt.Errorf("start the renderer: %w", err)
	} else if a.Error != nil {
		return nil, a.Error
	}
	return []byte(a.Text), nil
}

// Main is the renderer. It reads a request from its input, and prints the answer.
func Main() {
	var r request
	var a answer
	if err := errors.Join(limitSelf(), json.NewDecoder(os.Stdin).Decode(&r)); err != nil {
		a.Error = &Error{Cause: "the renderer did not start: " + err.Error()}
	} else {
		a.Text, a.Error = render(r.Text, r.Scope)
	}
	_ = json.NewEncoder(os.Stdout).Encode(a) // the reader notices
}

// limitSelf also ends a process whose parent has died.
func limitSelf() error {
	self, err := procfs.Self()
	if err != nil {
		return err
	}
	status, err := self.NewStatus()
	limit := func(resource int, value uint64) error {
		var old unix.Rlimit
		err := unix.Getrlimit(resource, &old)
		return errors.Join(err, unix.Setrlimit(resource, &unix.Rlimit{Cur: min(value, old.Max), Max: min(value, old.Max)}))
	}
	return errors.Join(err, limit(unix.RLIMIT_DATA, status.VmData+memoryLimit), limit(unix.RLIMIT_CPU, uint64(2*timeLimit.Seconds())), limit(unix.RLIMIT_CORE, 0))
}
