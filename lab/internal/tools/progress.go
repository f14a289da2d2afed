package tools

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

const (
	progressInterval = 10 * time.Second
	linesOnFailure   = 40
)

// runWithProgress runs a command that may take minutes. It shows the latest
// line of output now and then, and the last lines if the command fails.
func runWithProgress(title string, cmd *exec.Cmd) error {
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	cmd.Stderr = cmd.Stdout
	fmt.Fprintln(os.Stderr, title)
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("%s: %w", title, err)
	}

	var lines []string
	started := time.Now()
	shown := started
	for scanner := bufio.NewScanner(output); scanner.Scan(); {
		lines = append(lines, scanner.Text())
		if time.Since(shown) >= progressInterval {
			shown = time.Now()
			fmt.Fprintf(os.Stderr, "  %5s  %s\n", shown.Sub(started).Round(time.Second), scanner.Text())
		}
	}
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("%s: %w\n%s", title, err, strings.Join(lines[max(0, len(lines)-linesOnFailure):], "\n"))
	}
	return nil
}
