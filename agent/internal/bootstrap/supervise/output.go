package supervise

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode"
)

// tailBytes keeps a failure small enough for a report and a condition.
const tailBytes = 2 << 10

// withOutput adds the end of the run's output, if there is any.
func (r run) withOutput(failure error) error {
	tail, err := r.tail()
	switch {
	case err != nil:
		return fmt.Errorf("%w; its output cannot be read: %w", failure, err)
	case tail == "":
		return fmt.Errorf("%w, and printed nothing", failure)
	}
	return fmt.Errorf("%w; its output ends:\n%s", failure, tail)
}

func (r run) tail() (string, error) {
	tail, err := readEnd(r.path(outputFile), tailBytes)
	if err != nil {
		return "", err
	}
	older, err := readEnd(r.path(olderOutputFile), int64(tailBytes-len(tail)))
	printable := func(c rune) rune {
		if unicode.IsControl(c) && c != '\n' && c != '\t' {
			return -1
		}
		return c
	}
	return strings.TrimSpace(strings.Map(printable, strings.ToValidUTF8(string(older)+string(tail), "?"))), err
}

// readEnd takes a missing file for an empty one, as it is while the two change places.
func readEnd(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.NewSectionReader(f, max(0, size-limit), limit))
}
