package cli

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/hostlease/hostlease/lease"
)

// colours are dropped. Any other control sequence is shown escaped.
var colours = regexp.MustCompile(`\x1b\[[0-9;]*[mK]`)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// logPrinter prints a growing log, and no part of it twice.
type logPrinter struct {
	out     io.Writer
	printed lease.LogPositions
	failed  map[lease.StepID]bool
	// current is the step under whose heading the last line stands.
	current lease.StepID
	midLine bool
}

func newLogPrinter(out io.Writer) *logPrinter {
	return &logPrinter{out: out, printed: lease.LogPositions{}, failed: map[lease.StepID]bool{}}
}

func (p *logPrinter) print(log lease.Log) error {
	for _, s := range log.Since(p.printed).Steps {
		if log.Incomplete { // it may end in mid-character
			s.Output = s.Output[:bytes.LastIndexByte(s.Output, '\n')+1]
		}
		if err := p.printStep(s, log.Incomplete); err != nil {
			return err
		}
	}
	return nil
}

func (p *logPrinter) printStep(s lease.LogStep, incomplete bool) error {
	before, known := p.printed[s.ID]
	failed := s.Failure != "" && !p.failed[s.ID] && !incomplete
	if known && len(s.Output) == 0 && !failed {
		return nil
	}
	var text strings.Builder
	line := func(format string, args ...any) {
		if p.midLine {
			text.WriteByte('\n')
		}
		p.midLine = false
		text.WriteString("==> " + lease.Printable(fmt.Sprintf(format, args...)) + "\n")
	}
	if s.ID != p.current && s.Started.IsZero() {
		line("%s", s.Name)
	} else if s.ID != p.current {
		line("%s, started %s", s.Name, s.Started.UTC().Format(time.RFC3339))
	}
	if !before.Started.Equal(s.Started) {
		before.End = 0
	}
	if s.Offset > before.End {
		line("%d bytes are left out", s.Offset-before.End)
	}
	if output := lease.PrintableLines(lineEnds.Replace(colours.ReplaceAllString(string(s.Output), ""))); output != "" {
		text.WriteString(output)
		p.midLine = !strings.HasSuffix(output, "\n")
	}
	if failed {
		line("%s did not succeed: %s", s.Name, s.Failure)
		p.failed[s.ID] = true
	}
	p.current, p.printed[s.ID] = s.ID, lease.LogPosition{Started: s.Started, End: s.End()}
	_, err := io.WriteString(p.out, text.String())
	return err
}

func (p *logPrinter) endLine() (err error) {
	if p.midLine {
		_, err = io.WriteString(p.out, "\n")
	}
	return err
}
