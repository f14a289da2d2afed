// Package ownbmc is the agent's use of its own BMC.
package ownbmc

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/system"
	"github.com/hostlease/hostlease/bmc"
	"github.com/hostlease/hostlease/lease"
)

// ErrNone means that the config leaves the host without a BMC.
var ErrNone = errors.New("this host uses no BMC")

// Usable returns ErrNone unless the config allows a BMC.
func Usable(settings config.BMC, root string) error {
	switch {
	case settings.Address == config.NoBMC:
		return fmt.Errorf("%w: bmc.address is none", ErrNone)
	case !settings.Remote():
		return system.Pick(system.At(root), nil, fmt.Errorf("%w: under a test root, the one in band is left alone", ErrNone))
	}
	return nil
}

// Prove returns nil if the BMC that gave info is that of the host under root.
// One in band is, by construction.
func Prove(settings config.BMC, root string, info bmc.Info) error {
	if !settings.Remote() {
		return nil
	}
	return bmc.Prove(info, Identity(root))
}

// SyncDisks saves what it can before the power goes. A dead mount cannot hold it up.
func SyncDisks(ctx context.Context, root string) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = system.At(root).Do(func() error { unix.Sync(); return nil }) // it cannot fail
	}()
	select {
	case <-done:
	case <-ctx.Done():
	case <-time.After(10 * time.Second):
	}
}

// Names are what the user calls the settings: config keys, or flags.
type Names struct{ Address, Login, CA, SkipVerify, Timeout string }

// ConfigKeys are the Names in agent.yaml.
var ConfigKeys = Names{Address: "bmc.address", Login: "bmc.username and bmc.passwordFile", CA: "bmc.caFile", SkipVerify: "bmc.insecureSkipVerify"}

// FRURemedy goes with bmc.ErrSerialUnread.
const FRURemedy = "if that lasts, restart the BMC, or write its FRU data anew with the maker's tool"

// Explain names the BMC in an error, and adds the remedy.
func Explain(address bmc.Address, names Names, err error) error {
	if err == nil {
		return nil
	}
	longer := ""
	if names.Timeout != "" {
		longer = ", or give a longer " + names.Timeout
	}
	for _, known := range []struct {
		kind   error
		remedy string
	}{
		{bmc.ErrUnauthorized, "check " + names.Login + " (spaces around the password count)"},
		{bmc.ErrUntrusted, trustRemedy(names, err)},
		{bmc.ErrNotConfirmed, "look at the server's console" + longer},
		{bmc.ErrUnreachable, "check " + names.Address + ", the route to it, and that the protocol is enabled in the BMC" + longer},
		{bmc.ErrBusy, "try again later" + longer},
		{bmc.ErrNoDevice, "as root, run 'modprobe -a ipmi_devintf ipmi_si', or name the BMC with " + names.Address},
		{bmc.ErrForeign, "nothing is changed through it; set " + names.Address + " to this server's own, or correct the number in the firmware that has it wrong"},
		{bmc.ErrSerialUnread, "nothing is changed through it; " + FRURemedy},
		{bmc.ErrUnproven, "nothing is changed through it; run as root, or set bmc.address to auto"},
	} {
		if errors.Is(err, known.kind) {
			return fmt.Errorf("BMC %s: %w; %s", address, err, known.remedy)
		}
	}
	return fmt.Errorf("BMC %s: %w", address, err)
}

func trustRemedy(names Names, err error) string {
	remedy := "name the BMC's own certificate, or its CA, with " + names.CA
	if _, misnamed := errors.AsType[x509.HostnameError](err); misnamed {
		remedy = "use a name that the certificate has in " + names.Address + ", or name the BMC's own certificate with " + names.CA
	} else if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		remedy = "check this host's clock, renew the certificate, or name the BMC's own certificate with " + names.CA
	}
	return remedy + "; or accept any certificate with " + names.SkipVerify
}

// Logout closes conn even if ctx has ended.
func Logout(ctx context.Context, conn bmc.Conn, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	defer cancel()
	return conn.Close(ctx)
}

// Identity is what the firmware of the host under root says of it.
func Identity(root string) bmc.Identity {
	dmi := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(root, "sys/class/dmi/id", name)) // what is absent proves nothing
		return strings.TrimSpace(string(text))
	}
	return bmc.Identity{UUID: dmi("product_uuid"), Serial: dmi("product_serial"), BoardSerial: dmi("board_serial")}
}

// Server is Identity without the placeholders, which do not even prove themselves.
func Server(root string) (s lease.Server) {
	id := Identity(root)
	if bmc.Prove(bmc.Info{UUID: id.UUID}, id) == nil {
		s.UUID = id.UUID
	}
	if bmc.Prove(bmc.Info{Serial: id.Serial}, id) == nil {
		s.Serial = id.Serial
	}
	if bmc.Prove(bmc.Info{BoardSerial: id.BoardSerial}, id) == nil {
		s.BoardSerial = id.BoardSerial
	}
	return s
}
