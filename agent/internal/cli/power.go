package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/hostlease/hostlease/agent/internal/power/ownbmc"
	"github.com/hostlease/hostlease/bmc"
)

type powerResult struct {
	// Power is empty after a command whose result this host cannot see.
	Power bmc.Power `json:"power,omitempty"`
	// Accepted names that command.
	Accepted bmc.Action `json:"accepted,omitempty"`
}

func powerCommand(configFile *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "power status|on|off|soft|cycle|reset",
		Short: "Read or change a server's power",
		Long: `Read or change a server's power through its BMC.

  status  print on or off
  on      turn it on
  off     cut the power
  soft    ask the operating system to shut down
  cycle   turn it off, and then on
  reset   restart it without cutting the power

A change succeeds only once the BMC has confirmed it. Without --bmc the server
is this very host, so all but status and on ask first.`,
		Example: `  hostlease-agent power status --bmc redfish://10.0.0.5 --username admin --password-file pw --ca-file bmc.crt
  hostlease-agent power cycle --bmc ipmi://10.0.0.6 --username admin --password-file pw
  hostlease-agent power off --yes`,
		ValidArgs: []string{"status", "on", "off", "soft", "cycle", "reset"},
		Args:      oneOf,
	}
	flags, output := addBMCFlags(cmd, configFile), outputFlag(cmd)
	yes := cmd.Flags().BoolP("yes", "y", false, "stop this very host without asking")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		t, err := flags.resolve(cmd)
		if err != nil {
			return err
		}
		action, changes := bmc.Action(args[0]), args[0] != "status"
		if changes && t.own && action != bmc.TurnOn {
			if err := confirm(cmd, action, *yes); err != nil {
				return err
			}
		}
		var result powerResult
		err = t.use(cmd, changes, func(ctx context.Context, conn bmc.Conn) (err error) {
			if changes {
				result, err = t.change(ctx, conn, action, cmd.ErrOrStderr())
			} else {
				result.Power, err = settledPower(ctx, conn)
			}
			return err
		})
		if err != nil {
			return err
		}
		return result.print(cmd.OutOrStdout(), *output)
	}
	return cmd
}

func (r powerResult) print(w io.Writer, f format) (err error) {
	switch {
	case f == jsonFormat:
		err = json.NewEncoder(w).Encode(r)
	case r.Power == "":
		_, err = fmt.Fprintln(w, r.Accepted, "accepted")
	default:
		_, err = fmt.Fprintln(w, r.Power)
	}
	return err
}

// settledPower waits out a change that is under way, since neither word is true then.
func settledPower(ctx context.Context, conn bmc.Conn) (bmc.Power, error) {
	for {
		state, err := conn.Power(ctx)
		if err != nil || state == bmc.On || state == bmc.Off {
			return state, err
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return "", fmt.Errorf("%w: it says %s, which is neither on nor off", bmc.ErrNotConfirmed, state)
		}
	}
}

func (t target) change(ctx context.Context, conn bmc.Conn, a bmc.Action, stderr io.Writer) (powerResult, error) {
	own := t.own
	if !own && a == bmc.Cycle { // --bmc may name this host's own, which off and on would strand
		info, err := conn.Info(ctx)
		if err != nil {
			return powerResult{}, err
		}
		if err = ownbmc.Prove(t.settings, t.root, info); errors.Is(err, bmc.ErrSerialUnread) {
			return powerResult{}, err // it has this host's UUID, so neither kind of cycle is safe
		}
		own = err == nil
	}
	if own && a != bmc.TurnOn {
		ownbmc.SyncDisks(ctx, t.root)
	}
	if own && (a == bmc.Cycle || a == bmc.Reset) {
		return powerResult{Accepted: a}, bmc.Command(ctx, conn, a)
	}
	var progress bmc.Progress
	if isTerminal(stderr) {
		const clearLine = "\r\x1b[K"
		defer fmt.Fprint(stderr, clearLine)
		start := time.Now()
		progress = func(want, got bmc.Power) {
			fmt.Fprintf(stderr, "%sWaiting for %s; the BMC says %s (%s)", clearLine, want, got, time.Since(start).Round(time.Second))
		}
	}
	result := powerResult{Power: bmc.On}
	if a == bmc.TurnOff || a == bmc.Soft {
		result.Power = bmc.Off
	}
	return result, bmc.Change(ctx, conn, a, progress)
}

func isTerminal[S any](stream S) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func confirm(cmd *cobra.Command, a bmc.Action, yes bool) error {
	if yes {
		return nil
	}
	if !isTerminal(cmd.InOrStdin()) {
		return fmt.Errorf("without --bmc, 'power %s' hits this very host; pass --yes if you mean that", a)
	}
	name, _ := os.Hostname() // only for the question
	fmt.Fprintf(cmd.ErrOrStderr(), "'power %s' will hit this very host (%s). Go on? [y/N] ", a, name)
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // the end of input is a no
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-cmd.Context().Done():
	}
	return failure{errors.New("nothing was done")}
}
