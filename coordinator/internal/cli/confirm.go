package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/hostlease/hostlease/lease"
)

// confirmation asks on a terminal before a command destroys.
type confirmation struct {
	cmd *cobra.Command
	yes bool
}

func (c *confirmation) addTo(cmd *cobra.Command) {
	c.cmd = cmd
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "do not ask first")
}

// question is about one Host.
type question struct {
	text string
	// grave says that a script must pass --yes to do this to many Hosts.
	grave bool
}

// ask returns nil if the command may go on. A command for many Hosts asks once, for all.
func (c *confirmation) ask(text string) error { return c.put(question{text: text}) }

func (c *confirmation) put(q question) error {
	if c.yes {
		return nil
	}
	if crew := crewOf(c.cmd.Context()); crew != nil {
		return crew.ask(q)
	}
	return prompt(c.cmd, q.text)
}

func promptForMany(cmd *cobra.Command, questions []question) error {
	if !onTerminal() && slices.ContainsFunc(questions, func(q question) bool { return q.grave }) {
		return errors.New("nothing was changed, because a host may run a Ready Node or hold data, and there is no terminal to ask on; pass --yes")
	}
	var lines []string
	for _, q := range questions {
		lines = append(lines, q.text)
	}
	if slices.Sort(lines); len(lines) > 1 {
		lines = append(lines, fmt.Sprintf("Go on with all %d Hosts?", len(lines)))
	}
	return prompt(cmd, strings.Join(lines, "\n"))
}

func onTerminal() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

func prompt(cmd *cobra.Command, text string) error {
	if !onTerminal() {
		return nil
	}
	cmd.PrintErr(lease.PrintableLines(text) + " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is no
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-cmd.Context().Done():
	}
	return errors.New("not confirmed, so nothing was changed")
}
