package bmc

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/bougou/go-ipmi/pkg/client"
	"github.com/bougou/go-ipmi/pkg/command/app"
	"github.com/bougou/go-ipmi/pkg/types"
	"golang.org/x/sys/unix"
)

const (
	lanTimeout = time.Second
	lanTries   = 4

	maxUsernameBytes, maxPasswordBytes = 16, 20
)

// cipherSuites are the two that are safe, the better first.
var cipherSuites = []types.CipherSuiteID{17, 3}

// openLAN logs in with go-ipmi, which tells a wrong password from a dead BMC.
// Power then goes through ipmitool where that is installed and needs no option.
func openLAN(ctx context.Context, c Config) (Conn, error) {
	if len(c.Username) > maxUsernameBytes || len(c.Password) > maxPasswordBytes {
		return nil, fmt.Errorf("%w: IPMI allows %d bytes for a user name and %d for a password", ErrUnauthorized, maxUsernameBytes, maxPasswordBytes)
	}
	// go-ipmi would look the name up with no regard for the context.
	ips, err := net.DefaultResolver.LookupHost(ctx, c.Address.host)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	c.Address.host = ips[max(0, slices.IndexFunc(ips, func(ip string) bool { return !strings.Contains(ip, ":") }))] // IPv4 first, as Go dials
	toolServes := probeForIPMITool(ctx, c)
	var conn *ipmi
	err = whileBusy(ctx, func() (err error) {
		conn, err = loginLAN(ctx, c)
		return err
	})
	if toolServes() && err == nil {
		return withIPMITool(conn, c), nil
	}
	if err != nil {
		return nil, err
	}
	return conn, nil
}

func lanClient(c Config) (*client.Client, error) {
	lan, err := client.NewClient(c.Address.bracketedHost(), c.Address.port, c.Username, c.Password)
	if err != nil {
		return nil, err
	}
	return lan.WithTimeout(lanTimeout).WithRetry(lanTries - 1).WithMaxPrivilegeLevel(c.Address.privilege), nil
}

// abandon frees the socket of a client that has no session.
func abandon(ctx context.Context, lan *client.Client) {
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	_ = lan.Close(ctx)
}

var errCipherSuite = fmt.Errorf("%w: it accepts neither cipher suite 17 nor 3, or not the one named; enable one in the BMC", ErrUnsupported)

// loginLAN tries the suites one by one. Left to go-ipmi, it would try a wrong
// password with each.
func loginLAN(ctx context.Context, c Config) (*ipmi, error) {
	suites := cipherSuites
	if c.Address.cipherSuite != 0 {
		suites = []types.CipherSuiteID{c.Address.cipherSuite}
	}
	for _, suite := range suites {
		lan, err := lanClient(c)
		if err != nil {
			return nil, err
		}
		if err = lan.WithCipherSuiteID(suite).Connect(ctx); err == nil {
			return newIPMI(lan), nil
		}
		abandon(ctx, lan)
		if ended(ctx) {
			return nil, errNoAnswer
		}
		if err = classifyLogin(err); !errors.Is(err, errCipherSuite) {
			return nil, err
		}
	}
	return nil, errCipherSuite
}

// classifyLogin reads text, since go-ipmi flattens a login's errors.
func classifyLogin(err error) error {
	text := strings.ToLower(err.Error())
	says := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
	}
	switch {
	case says("insufficient resources"):
		return &busyError{cause: errors.New("it has no free session"), after: time.Second}
	case says("authentication code mismatch"):
		return fmt.Errorf("%w: the password is wrong", ErrUnauthorized)
	case says("node busy"):
		return &busyError{cause: errors.New("it says so")}
	case says("setsessionprivilegelevel") && says("udp"):
		return errNoAnswer
	case says("open session failed"): // no credentials have been sent yet
		return errCipherSuite
	case says("unauthorized", "role", "setsessionprivilegelevel"):
		return fmt.Errorf("%w: the user is unknown, or lacks the privilege level (an operator needs ?privilegelevel=OPERATOR in the address)", ErrUnauthorized)
	case says("connection refused"):
		return fmt.Errorf("%w: nothing listens on its UDP port", ErrUnreachable)
	}
	return classifyIPMI(err)
}

// probeForIPMITool finds out whether ipmitool works with no option, as bmclib runs
// it. That takes a BMC that lists its cipher suites: with any other, ipmitool
// waits half a minute for the list in each call.
//
// It only sends the question. Call serves once, after the login: a BMC that
// answers at all has done so by then, so nobody waits for one that does not.
func probeForIPMITool(ctx context.Context, c Config) (serves func() bool) {
	never := func() bool { return false }
	if c.Address.cipherSuite != 0 || c.Address.privilege != types.PrivilegeLevelAdministrator {
		return never
	}
	if _, err := exec.LookPath("ipmitool"); err != nil {
		return never
	}
	codec, err := lanClient(c)
	if err != nil {
		return never
	}
	question := &app.GetChannelCipherSuitesRequest{ChannelNumber: types.ChannelNumberSelf, PayloadType: types.PayloadTypeIPMI}
	packet, err := codec.BuildRmcpRequest(ctx, question)
	if err != nil {
		return never
	}
	socket, err := new(net.Dialer).DialContext(ctx, "udp", c.Address.hostPort())
	if err != nil {
		return never
	}
	_, _ = socket.Write(packet.Pack()) // then there is no answer
	return func() bool {
		defer socket.Close()
		reply := arrived(socket.(*net.UDPConn))
		return reply != nil && codec.ParseRmcpResponse(ctx, reply, question.Command(), &app.GetChannelCipherSuitesResponse{}) == nil
	}
}

// arrived returns the packet that waits in the socket, or nil.
func arrived(socket *net.UDPConn) (packet []byte) {
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // it fails only on a closed socket
			buffer := make([]byte, 512)
			if n, _, err := unix.Recvfrom(int(fd), buffer, unix.MSG_DONTWAIT); err == nil {
				packet = buffer[:n]
			}
		})
	}
	return packet
}
