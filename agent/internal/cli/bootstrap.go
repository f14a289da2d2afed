package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/userdata"
	"github.com/hostlease/hostlease/agent/internal/imaging/firstboot"
	"github.com/hostlease/hostlease/lease"
)

// variables is the value of --variable.
type variables map[string]string

func (variables) String() string { return "" }
func (variables) Type() string   { return "KEY=VALUE" }

func (v variables) Set(text string) error {
	key, value, ok := strings.Cut(text, "=")
	if key = strings.TrimPrefix(key, "ds.meta_data."); !ok || key == "" {
		return errors.New("write KEY=VALUE, such as provisioningIP=192.0.2.7")
	}
	v[key] = value
	return nil
}

// host is an example, with both kinds of address.
func (v variables) host() userdata.Variables {
	name := "host-0"
	if given := v["hostname"]; given != "" {
		name = given
	}
	return userdata.Variables{Host: name, ProviderID: "hostlease://" + name + "/example", Addresses: []string{"192.0.2.10", "2001:db8::10"}, Own: v}
}

func bootstrapCommand() *cobra.Command {
	check := &cobra.Command{
		Use:   "check FILE",
		Short: "Say what bootstrap data would do, or why it is refused",
		Long: `Read bootstrap data as a host does, and say what it would do. Exits 1 if it is refused.

This runs nothing, needs no config, and takes no fact from this machine. A template
sees an example Host named host-0. FILE may be - for standard input.`,
		Example: `  hostlease-agent bootstrap check worker.yaml --variable provisioningIP=192.0.2.7
  kubectl get secret worker-0 -o jsonpath='{.data.value}' | base64 -d | hostlease-agent bootstrap check - --image`,
		Args: cobra.ExactArgs(1),
	}
	own := variables{}
	check.Flags().Var(own, "variable", "an entry of the Host's spec.variables, or hostname for its name; may be repeated")
	image := check.Flags().Bool("image", false, "check for a Machine that has an image")
	rendered := check.Flags().Bool("rendered", false, "print the data itself, unpacked and rendered, secrets included")
	check.RunE = action(func(cmd *cobra.Command) error {
		file := cmd.Flags().Arg(0)
		lines, err := checkBootstrap(cmd, file, own.host(), *image, *rendered)
		if missing, ok := errors.AsType[*userdata.MissingVariable](err); ok {
			err = fmt.Errorf("%w. To check with a value, add --variable %s=VALUE", err, missing.Name)
		}
		for _, line := range lines {
			if _, err := fmt.Fprintln(cmd.OutOrStdout(), line); err != nil {
				return err
			}
		}
		return err
	})
	group := &cobra.Command{
		Use: "bootstrap", Short: "Try bootstrap data without a host", Example: "  hostlease-agent bootstrap check worker.yaml", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return errors.New("name a command: check") },
	}
	group.AddCommand(check)
	return group
}

func readBootstrap(stdin io.Reader, file string) (lease.Format, []byte, error) {
	if file != "-" {
		opened, err := os.Open(file)
		if err != nil {
			return "", nil, err
		}
		defer opened.Close()
		stdin = opened
	}
	raw, err := io.ReadAll(io.LimitReader(stdin, lease.MaxBootstrapBytes+1))
	if err != nil {
		return "", nil, err
	}
	format, data, err := lease.ReadBootstrap(raw)
	if err != nil {
		return "", nil, fmt.Errorf("%s %w", file, err)
	}
	return format, data, nil
}

func checkBootstrap(cmd *cobra.Command, file string, vars userdata.Variables, image, rendered bool) (lines []string, err error) {
	format, data, err := readBootstrap(cmd.InOrStdin(), file)
	if err != nil {
		return nil, err
	}
	var d userdata.Document
	switch {
	case format != lease.Ignition:
		if d, err = userdata.Read(cmd.Context(), data, vars); err == nil {
			lines, err = d.Describe(image)
		}
	case image:
		d.Parts = []userdata.Part{{Data: data}}
		lines, err = firstboot.DescribeIgnition(data)
	default:
		err = errors.New("it is for Ignition, which runs only at an image's first boot; give the Machine an image, and check it with --image")
	}
	for i, line := range lines {
		lines[i] = lease.Printable(line)
	}
	// Even after a refusal, since its line is one of the rendered text.
	if rendered {
		lines = nil
		for _, p := range d.Parts {
			if len(d.Parts) > 1 {
				lines = append(lines, "==> "+p.Name+" <==")
			}
			lines = append(lines, lease.PrintableLines(strings.TrimSuffix(string(p.Data), "\n")))
		}
	}
	if err != nil {
		return lines, fmt.Errorf("%s is refused: %w", file, err)
	}
	return lines, nil
}
