package lease

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxMessageBytes bounds a message, in a record and in an agent's journal.
const MaxMessageBytes = 4 << 10

// MaxLines bounds a list of lines in a record.
const MaxLines = 32

const maxLineBytes = 256

// omitted matches the line that ends a list that was cut.
var omitted = regexp.MustCompile(`\Aand ([1-9]\d{0,8}) more\z`)

// cause matches the part of a message that comes before a program's output.
// cloud-init's errors quote output from their second line on.
var cause = regexp.MustCompile(`\A(?:.*cloud-init failed: .*|(?s:.*?) ends:)\n`)

// Printable returns text as one line that is safe on a terminal. What cannot be
// printed is escaped as in Go. Doing that twice changes nothing more.
func Printable(text string) string { return escape(text, "") }

// PrintableLines is Printable, but keeps newlines and tabs.
func PrintableLines(text string) string { return escape(text, "\n\t") }

// Message returns text as one printable line, followed by the lines of a
// program's output if it quotes any. Secrets are masked. Beyond limit bytes it loses its middle.
func Message(text string, limit int) string {
	text = Mask(text)
	head := cause.FindString(text)
	if head == "" {
		return shorten(Printable(text), limit)
	}
	// Each part is cut by itself: output may show secrets, and must stay off the first line.
	output := PrintableLines(text[len(head):])
	head = shorten(Printable(strings.TrimSuffix(head, "\n")), max(limit/4, limit-len(output)-1)) + "\n"
	return head + shorten(output, limit-len(head))
}

// Lines returns the first limit entries, each as one short printable line, and
// then "and N more" if there were more. A list that is cut again keeps its count.
func Lines(entries []string, limit int) []string {
	more := 0
	if last := len(entries) - 1; last >= 0 {
		if count := omitted.FindStringSubmatch(entries[last]); count != nil {
			more, _ = strconv.Atoi(count[1]) // it matched as a number
			entries = entries[:last]
		}
	}
	var lines []string
	for _, entry := range entries[:min(len(entries), limit)] {
		lines = append(lines, shorten(Printable(entry), maxLineBytes))
	}
	if more += len(entries) - len(lines); more > 0 {
		lines = append(lines, "and "+strconv.Itoa(more)+" more")
	}
	return lines
}

func escape(text, spared string) string {
	unfit := func(r rune) bool { return !unicode.IsGraphic(r) && !strings.ContainsRune(spared, r) }
	if utf8.ValidString(text) && !strings.ContainsFunc(text, unfit) {
		return text
	}
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		piece := text[:size]
		if unfit(r) || !utf8.ValidString(piece) {
			piece = strings.Trim(strconv.Quote(piece), `"`)
		}
		out.WriteString(piece)
		text = text[size:]
	}
	return out.String()
}

// shorten keeps both ends: what failed, and why.
func shorten(text string, limit int) string {
	const gap = " … "
	if len(text) <= limit {
		return text
	}
	kept := max(0, limit-len(gap))
	head := kept / 3
	return strings.ToValidUTF8(text[:head]+gap+text[len(text)-(kept-head):], "")
}
