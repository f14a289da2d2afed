package process

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// Log is what a program has written so far.
type Log struct {
	Path string
	Text string
}

// Logs reads the logs in dir and in the folders directly below it.
func Logs(dir string) []Log {
	own, _ := filepath.Glob(filepath.Join(dir, "*.log")) // fails only on a bad pattern
	below, _ := filepath.Glob(filepath.Join(dir, "*", "*.log"))
	var logs []Log
	for _, path := range append(own, below...) {
		logs = append(logs, ReadLog(path))
	}
	return logs
}

// ReadLog reads one log. If that fails, the text is the error.
func ReadLog(path string) Log {
	text, err := os.ReadFile(path)
	if err != nil {
		return Log{Path: path, Text: err.Error()}
	}
	return Log{Path: path, Text: string(text)}
}

// Tail returns the log's path and its last n lines.
func (l Log) Tail(n int) string {
	lines := strings.Split(strings.TrimSpace(l.Text), "\n")
	return fmt.Sprintf("--- %s\n%s", l.Path, strings.Join(lines[max(0, len(lines)-n):], "\n"))
}

var crashReport = regexp.MustCompile(`(?m)^(WARNING: DATA RACE|panic: |fatal error: |.*Observed a panic).*(\n.*){0,60}`)

// Crash returns the first report of a data race or a panic, or "".
func (l Log) Crash() string {
	// The plain searches spare long, healthy logs the slow expression.
	if !strings.Contains(l.Text, "DATA RACE") && !strings.Contains(l.Text, "panic") && !strings.Contains(l.Text, "fatal error") {
		return ""
	}
	return crashReport.FindString(l.Text)
}
