package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/join"
	"github.com/hostlease/hostlease/lease"
)

const (
	maxTokenBytes = 64 << 10
	agentUnit     = "hostlease-agent.service"
)

func joinCommand() *cobra.Command {
	var (
		r         join.Request
		tokenFile string
	)
	cmd := &cobra.Command{
		Use:   "join --token-file FILE",
		Short: "Enrol this server with a token",
		Long: `Make a key, have the gate sign it, and write agent.yaml, ca.crt, tls.crt and tls.key.
The token comes from 'hostlease-coordinator token create'.

It starts the service if that is enabled, and does not wait for approval.
It is safe to repeat: on an enrolled server it changes nothing.`,
		Example: `  hostlease-agent join --token-file token
  hostlease-agent join --token-file - --name worker-0 <token`,
		// No error quotes an argument that may be the token.
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) > 0 || tokenFile == "" || strings.HasPrefix(tokenFile, lease.TokenPrefix):
				return errors.New("put the token in a file, and name that with --token-file; - is standard input")
			case cmd.Flags().Changed("config") || r.Dir == "":
				return errors.New("join writes several files; name their folder with --config-dir")
			case cmd.Flags().Changed("name") && !config.IsName(r.Name):
				return fmt.Errorf("--name %.300q cannot be a Host's name: use at most 253 lower-case letters, digits, '-' and '.', with a letter or digit at each end", r.Name)
			}
			return nil
		},
		RunE: action(func(cmd *cobra.Command) (err error) {
			if r.Token, err = readToken(tokenFile, cmd.InOrStdin()); err != nil {
				return err
			}
			result, err := join.Run(cmd.Context(), r)
			if err != nil {
				return err
			}
			if !result.Already && filepath.Join(r.Dir, "agent.yaml") == config.DefaultFile {
				startService(cmd)
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), lease.Printable(describeJoin(result)))
			return err
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&tokenFile, "token-file", "", "`file` with the token; - is standard input")
	flags.StringVar(&r.Name, "name", "", "the Host's `name` (default: the config's, else the hostname)")
	flags.StringVar(&r.Dir, "config-dir", filepath.Dir(config.DefaultFile), "`folder` for the config and the credentials")
	return cmd
}

func readToken(file string, from io.Reader) (lease.Token, error) {
	unreadable := func(err error) (lease.Token, error) {
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			err = failed.Err
		}
		return lease.Token{}, &config.Error{File: "--token-file", Err: fmt.Errorf("%w; name a file that holds the token", err)}
	}
	if file != "-" {
		f, err := os.Open(file)
		if err != nil {
			return unreadable(err)
		}
		defer f.Close()
		from = f
	}
	// PowerShell's > writes UTF-16.
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(from, maxTokenBytes), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return unreadable(err)
	}
	return lease.ParseToken(string(text))
}

// startService uses systemctl, which in an installer's chroot knows to do nothing.
func startService(cmd *cobra.Command) {
	systemctl := func(verb string) error { return exec.CommandContext(cmd.Context(), "systemctl", verb, agentUnit).Run() }
	if systemctl("is-enabled") != nil || systemctl("restart") != nil {
		cmd.PrintErrf("The agent was not started. Unless this system is yet to boot, run 'systemctl enable --now %s'.\n", agentUnit)
	}
}

func describeJoin(r join.Result) string {
	switch {
	case r.Already:
		return fmt.Sprintf("This server is enrolled already, as Host %s; nothing was changed. %s", r.Name, join.Anew)
	case r.Approved:
		return fmt.Sprintf("Host %s joined, and is approved", r.Name)
	}
	return fmt.Sprintf("Host %s joined, and is Pending until you run 'hostlease-coordinator host approve %[1]s --namespace %s'. Its key has the fingerprint %s", r.Name, r.Namespace, r.Fingerprint)
}
