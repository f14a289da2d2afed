package cli

import (
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hostlease/hostlease/lease"
)

var (
	// offered is a command in a message. Words after it may say that it is for a workload cluster.
	offered      = regexp.MustCompile(`'(?:` + programName + `|kubectl) [^'\n]*'(?: in Cluster)?`)
	shellSpecial = regexp.MustCompile(`[^\w@%+=:,./-]`)
)

// advise makes a message safe on a terminal, and has the commands that it offers act
// on the cluster that this one did. A Host of the same name may be in the current context too.
func advise(cmd *cobra.Command, text string) string {
	var flags string
	for _, name := range []string{"kubeconfig", "context"} {
		if value := cmd.Flag(name).Value.String(); value != "" {
			flags += " --" + name + "=" + shellSpecial.ReplaceAllString(value, `\$0`)
		}
	}
	return lease.PrintableLines(respell(cmd, offered.ReplaceAllStringFunc(text, func(command string) string {
		start, ours := strings.CutSuffix(command, "'")
		if !ours || strings.HasPrefix(command, "'kubectl config ") || strings.HasSuffix(start, flags) {
			return command
		}
		return start + flags + "'"
	})))
}

// respell gives the commands that a text offers the name by which the program was called.
// Other things are called hostlease-coordinator too, so it takes only the start of a quotation.
func respell(cmd *cobra.Command, text string) string {
	return strings.ReplaceAll(text, "'"+programName+" ", "'"+cmd.Root().DisplayName()+" ")
}
