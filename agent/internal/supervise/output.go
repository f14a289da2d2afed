package supervise

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
)

// tailBytes keeps a failure small enough for a report and a condition.
const tailBytes = 2 << 10

// withOutput adds the end of the run's output, if there is any.
func (r run) withOutput(failure error) error {
	tail, err := readTail(r.path(outputFile))
	switch {
	case err != nil:
		return fmt.Errorf("%w; its output cannot be read: %w", failure, err)
	case tail == "":
		return fmt.Errorf("%w, and printed nothing", failure)
	}
	return fmt.Errorf("%w; its output ends:\n%s", failure, tail)
}

func readTail(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return "", err
	}
	tail, err := io.ReadAll(io.NewSectionReader(f, max(0, size-tailBytes), tailBytes))
	printable := func(c rune) rune {
		if unicode.IsControl(c) && c != '\n' && c != '\t' {
			return -1
		}
		return c
	}
	return strings.TrimSpace(strings.Map(printable, strings.ToValidUTF8(string(tail), "?"))), err
}
