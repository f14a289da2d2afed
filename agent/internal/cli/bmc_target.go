package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/power/ownbmc"
	"github.com/hostlease/hostlease/bmc"
)

const passwordVariable = "HOSTLEASE_BMC_PASSWORD" //nolint:gosec // its name

var flagNames = ownbmc.Names{
	Address: "--bmc", Login: "--username, and --password-file or " + passwordVariable,
	CA: "--ca-file", SkipVerify: "--insecure-skip-verify", Timeout: "--timeout",
}

// bmcFlags name a BMC. Without --bmc it is this host's own.
type bmcFlags struct {
	given      config.BMC
	timeout    time.Duration
	configFile *string
}

func addBMCFlags(cmd *cobra.Command, configFile *string) *bmcFlags {
	f := &bmcFlags{configFile: configFile}
	flags := cmd.PersistentFlags()
	flags.StringVar(&f.given.Address, "bmc", "", "the BMC's `address`, such as redfish://10.0.0.5 or ipmi://10.0.0.5 (default: this host's own)")
	flags.StringVar(&f.given.Username, "username", "", "the BMC's user `name`")
	flags.StringVar(&f.given.PasswordFile, "password-file", "", "`file` with the password (or set "+passwordVariable+")")
	flags.StringVar(&f.given.CAFile, "ca-file", "", "PEM `file` with the BMC's certificate or its CA")
	flags.BoolVar(&f.given.InsecureSkipVerify, "insecure-skip-verify", false, "accept any certificate")
	flags.DurationVar(&f.timeout, "timeout", time.Minute, "how long the whole command may take")
	return f
}

// target is a BMC that is ready to be opened.
type target struct {
	settings config.BMC
	config   bmc.Config
	names    ownbmc.Names
	timeout  time.Duration
	// own says that it is this host's, whose files are under root.
	own  bool
	root string
}

// resolve returns errors of usage.
func (f *bmcFlags) resolve(cmd *cobra.Command) (t target, err error) {
	t = target{settings: f.given, names: flagNames, timeout: f.timeout, root: "/", own: !cmd.Flags().Changed("bmc")}
	switch {
	case f.timeout <= 0:
		return t, errors.New("--timeout must be more than zero")
	case t.own:
		err = f.fromConfig(cmd, &t)
	case f.given.Address == "" || !f.given.Remote():
		// An unset shell variable must not come to mean this very host.
		err = errors.New("--bmc needs an address; leave the flag out to use this host's own BMC")
	case cmd.Flags().Changed("config"): // --bmc may yet name this host's own
		var c *config.Config
		if c, err = config.Load(*f.configFile); err == nil {
			t.root = c.Root
		}
	}
	if err != nil {
		return t, err
	}
	if t.config, err = t.settings.Resolve(); err != nil {
		return t, err
	}
	t.config.Password = cmp.Or(t.config.Password, os.Getenv(passwordVariable))
	if t.settings.Remote() && (t.config.Username == "" || t.config.Password == "") {
		return t, errors.New("the BMC needs a login; give " + flagNames.Login)
	}
	return t, nil
}

// fromConfig takes the host's own BMC from the config, if there is one. Flags win.
func (f *bmcFlags) fromConfig(cmd *cobra.Command, t *target) error {
	t.settings.Address = config.InBand
	if _, err := os.Stat(*f.configFile); !errors.Is(err, fs.ErrNotExist) || cmd.Flags().Changed("config") {
		c, err := config.Load(*f.configFile)
		if err != nil {
			return err
		}
		t.root, t.settings = c.Root, config.BMC{
			Address: c.BMC.Address, Username: cmp.Or(f.given.Username, c.BMC.Username),
			PasswordFile: cmp.Or(f.given.PasswordFile, c.BMC.PasswordFile), CAFile: cmp.Or(f.given.CAFile, c.BMC.CAFile),
			InsecureSkipVerify: f.given.InsecureSkipVerify || c.BMC.InsecureSkipVerify,
		}
	}
	if t.settings.Remote() {
		t.names = ownbmc.ConfigKeys
		t.names.Timeout = flagNames.Timeout
	} else if f.given != (config.BMC{}) {
		return errors.New("a login or a certificate was given, but no --bmc; name the BMC, or leave them out to use this host's own in band")
	}
	if err := ownbmc.Usable(t.settings, t.root); err != nil {
		return fmt.Errorf("%w; name one with --bmc", err)
	}
	return nil
}

// use runs work on an open connection, and logs out within the timeout. An own
// BMC is never used if it is another server's, and changed only if it is proven.
func (t target) use(cmd *cobra.Command, changes bool, work func(context.Context, bmc.Conn) error) error {
	forLogout := min(t.timeout/8, 3*time.Second)
	ctx, cancel := context.WithTimeout(cmd.Context(), t.timeout-forLogout)
	defer cancel()
	conn, err := bmc.Open(ctx, t.config)
	if err == nil {
		if err = t.prove(ctx, conn); err == nil || !changes && errors.Is(err, bmc.ErrUnproven) {
			err = work(ctx, conn)
		}
		deadline, _ := ctx.Deadline()
		if err := ownbmc.Logout(ctx, conn, min(max(0, time.Until(deadline))+forLogout, 10*time.Second)); err != nil {
			fmt.Fprintf(cmd.ErrOrStderr(), "Warning: the session stays open until the BMC ends it: %v\n", err)
		}
	}
	if err == nil {
		return nil
	}
	return failure{ownbmc.Explain(t.config.Address, t.names, err)}
}

func (t target) prove(ctx context.Context, conn bmc.Conn) error {
	if !t.own || !t.settings.Remote() {
		return nil
	}
	info, err := conn.Info(ctx)
	if err != nil {
		return err
	}
	return ownbmc.Prove(t.settings, t.root, info)
}

// oneOf checks that the only argument is among the choices, in any letter case.
func oneOf(cmd *cobra.Command, args []string) error {
	if len(args) == 1 {
		args[0] = strings.ToLower(args[0])
	}
	if len(args) != 1 || !slices.Contains(cmd.ValidArgs, args[0]) {
		return fmt.Errorf("name one of: %s", strings.Join(cmd.ValidArgs, ", "))
	}
	return nil
}
