package cli

import (
	"strings"
	"testing"

	"github.com/hostlease/hostlease/lease"
)

func TestAGrowingLogIsPrintedOnceAndHarmless(t *testing.T) {
	var out strings.Builder
	var log lease.Log
	p := newLogPrinter(&out)
	for _, news := range []lease.LogStep{
		{ID: "1", Name: "hook", Output: []byte("\x1b[31mred\x1b[0m\r\nha")},
		{ID: "1", Offset: 16, Output: []byte("lf\x1b]0;title\a")},
		{ID: "2", Name: "boot\x1b[2J", Offset: 5, Output: []byte("1%\r2%\n")},
		{ID: "2", Failure: "status\n7"},
		{ID: "2"},
	} {
		log = log.Merge(lease.Log{Steps: []lease.LogStep{news}})
		if err := p.print(log); err != nil {
			t.Fatal(err)
		}
	}
	const want = `==> hook
red
half\x1b]0;title\a
==> boot\x1b[2J
==> 5 bytes are left out
1%
2%
==> boot\x1b[2J did not succeed: status\n7
`
	if out.String() != want {
		t.Errorf("got:\n%s\nwant:\n%s", &out, want)
	}
}
