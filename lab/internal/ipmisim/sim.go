// Package ipmisim runs OpenIPMI's ipmi_sim as a BMC on loopback.
package ipmisim

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/bougou/go-ipmi/pkg/client"
	"github.com/bougou/go-ipmi/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/hostlease/hostlease/lab/internal/process"
)

// The one account, and what the BMC says of its server.
const (
	Username = "operator"
	Password = "battery-staple"

	Manufacturer = "Hostlease"
	Model        = "Simulated server"
	Serial       = "SIM0042"
	// UUID is as Linux shows it. The BMC holds it in SMBIOS's byte order.
	UUID = "7f3a91c2-5be0-4d16-a8c4-02d95e6b71f3"
	guid = "c2913a7fe05b164da8c402d95e6b71f3"
)

//go:embed chassis.sh
var chassisProgram string

const lanConfig = `name "lab"
set_working_mc 0x20
startlan 1
  addr %s %d
  guid %s
  priv_limit admin
  allowed_auths_admin md5
endlan
user 2 true %q %q admin 32
chassis_control "/bin/sh chassis.sh"
serial kcs %[1]s %[2]d codec VM
`

// The controller offers a chassis and FRU data (0x88).
const emulation = `mc_setbmc 0x20
mc_add 0x20 1 no-device-sdrs 1 1 0 0x88 0 1
mc_set_guid 0x20 %s
mc_add_fru_data 0x20 0 %d file 0 "fru"
mc_enable 0x20
`

// Installed returns an error unless the programs for IPMI are on PATH.
func Installed() error {
	for _, program := range []string{"ipmi_sim", "ipmitool"} {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("%s is not on PATH; run 'apt-get install openipmi ipmitool', or 'dnf install OpenIPMI-lanserv ipmitool'", program)
		}
	}
	return nil
}

// Sim is a running ipmi_sim.
type Sim struct {
	// Endpoint is its LAN interface over UDP, and over TCP the KCS interface for QEMU.
	Endpoint netip.AddrPort

	dir     string
	process *process.Process
}

// Start runs a BMC whose server is on. Its files go into dir.
func Start(ctx context.Context, dir string) (*Sim, error) {
	address, err := process.FreeAddress() // no other socket has its IP, so the UDP port is free too
	if err != nil {
		return nil, err
	}
	s := &Sim{Endpoint: netip.MustParseAddrPort(address), dir: dir}
	fru := productFRU(Manufacturer, Model, "", "", Serial, "", "")
	for name, text := range map[string]string{
		"lan.conf":   fmt.Sprintf(lanConfig, s.Endpoint.Addr(), s.Endpoint.Port(), guid, Username, Password),
		"bmc.emu":    fmt.Sprintf(emulation, guid, len(fru)),
		"chassis.sh": chassisProgram, "fru": string(fru), "power": "1\n", "boot": "none\n", "commands": "",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			return nil, err
		}
	}
	s.process, err = process.Start(process.Spec{
		Name: "ipmi_sim", Dir: dir, Path: "ipmi_sim", Args: []string{"--nostdio", "--config-file=lan.conf", "--command-file=bmc.emu", "--state-dir=."},
	})
	if err != nil {
		return nil, err
	}
	// A port that is not open yet offers nothing to watch.
	err = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		if !s.process.Running() {
			return false, errors.New(process.ReadLog(filepath.Join(dir, "ipmi_sim.log")).Tail(5))
		}
		return s.answersPing(), nil
	})
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("start ipmi_sim: %w", err)
	}
	return s, nil
}

func (s *Sim) answersPing() bool {
	conn, err := net.Dial("udp", s.Endpoint.String())
	if err != nil {
		return false
	}
	defer conn.Close()
	presencePing := []byte{0x06, 0, 0xff, 0x06, 0, 0, 0x11, 0xbe, 0x80, 0, 0, 0}
	_, sendErr := conn.Write(presencePing)
	_ = conn.SetDeadline(time.Now().Add(time.Second)) // the socket is open
	_, readErr := conn.Read(make([]byte, 64))
	return sendErr == nil && readErr == nil
}

// Close stops the BMC.
func (s *Sim) Close() { s.process.Kill() }

// Address is the BMC's address, with no option.
func (s *Sim) Address() string { return "ipmi://" + s.Endpoint.String() }

// Commands returns the changes that reached the chassis, such as "power 0",
// "shutdown 1", "reset 1" and "boot pxe".
func (s *Sim) Commands() ([]string, error) {
	text, err := os.ReadFile(filepath.Join(s.dir, "commands"))
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' }), err
}

// On reports whether the chassis has power.
func (s *Sim) On() bool {
	text, _ := os.ReadFile(filepath.Join(s.dir, "power")) // empty while it is rewritten, which is another event
	return string(text) != "0\n"
}

// SetPower changes the power as the server itself would, with no command.
func (s *Sim) SetPower(on bool) error {
	return os.WriteFile(filepath.Join(s.dir, "power"), []byte(map[bool]string{true: "1\n", false: "0\n"}[on]), 0o600)
}

// PowerOverLAN runs 'ipmitool power' with the action.
func (s *Sim) PowerOverLAN(ctx context.Context, action string) error {
	cmd := exec.CommandContext(ctx, "ipmitool", "-I", "lanplus", "-C", "3", "-H", s.Endpoint.Addr().String(),
		"-p", fmt.Sprint(s.Endpoint.Port()), "-U", Username, "-E", "power", action)
	cmd.Env = []string{"IPMI_PASSWORD=" + Password}
	return cmd.Run()
}

// IgnorePower makes the chassis accept power commands and stay as it is.
func (s *Sim) IgnorePower() error { return os.WriteFile(filepath.Join(s.dir, "ignore"), nil, 0o600) }

// OpenSessions counts the sessions besides the one that asks.
func (s *Sim) OpenSessions(ctx context.Context) (int, error) {
	c, err := client.NewClient(s.Endpoint.Addr().String(), int(s.Endpoint.Port()), Username, Password)
	if err == nil {
		err = c.WithCipherSuiteID(types.CipherSuiteID3).Connect(ctx)
	}
	if err != nil {
		return 0, err
	}
	defer c.Close(ctx)
	info, err := c.GetCurrentSessionInfo(ctx)
	if err != nil {
		return 0, err
	}
	return int(info.CurrentActiveSessions) - 1, nil
}

// productFRU is a FRU header and a product area with those fields.
func productFRU(fields ...string) []byte {
	const version, english, ascii, noMoreFields, block = 1, 0, 0xc0, 0xc1, 8
	area := []byte{version, 0, english}
	for _, field := range fields {
		area = append(append(area, ascii|byte(len(field))), field...)
	}
	area = append(area, noMoreFields)
	area = append(area, make([]byte, block-1-len(area)%block)...)
	area[1] = byte(len(area)/block + 1)
	const productAt = 1 // in blocks
	return append(withChecksum([]byte{version, 0, 0, 0, productAt, 0, 0}), withChecksum(area)...)
}

// withChecksum appends the byte that makes the sum zero.
func withChecksum(data []byte) []byte {
	var sum byte
	for _, b := range data {
		sum -= b
	}
	return append(data, sum)
}
