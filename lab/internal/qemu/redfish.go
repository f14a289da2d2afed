package qemu

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hostlease/hostlease/lab/internal/redfish"
)

// redfishBMC shows the inserted medium as a USB drive, each read of which the BMC passes on.
type redfishBMC struct {
	bmc        *redfish.Server
	drive      *httptest.Server
	commands   *os.File
	fromMedium atomic.Bool
}

// StartOff makes a server whose disks are in dir, with the hardware of that system. It is off until its BMC says otherwise.
func StartOff(ctx context.Context, dir string, ip netip.Addr, system System, bmc *redfish.Server) (*Server, error) {
	commands, err := os.OpenFile(filepath.Join(dir, commandsFile), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	b := &redfishBMC{bmc: bmc, commands: commands}
	b.drive = httptest.NewServer(http.HandlerFunc(b.read))
	bmc.OnPower(func(on bool) {
		if !on {
			fmt.Fprintln(commands, "power 0")
		}
	})
	bmc.OnBoot(func(fromMedium bool) {
		b.fromMedium.Store(fromMedium)
		fmt.Fprint(commands, "power 0\npower 1\n")
	})
	s, err := start(ctx, dir, ip, system, b, false)
	if err = errors.Join(err, b.SetPower(false)); err != nil {
		b.Close()
	}
	return s, err
}

// CutPower is an outage. The server stays off after it.
func (s *Server) CutPower() error { return s.outlet(false, "power 0\n") }

// PowerCycle is a short one.
func (s *Server) PowerCycle() error { return s.outlet(true, "power 0\npower 1\n") }

func (s *Server) outlet(on bool, commands string) error {
	b, ok := s.bmc.(*redfishBMC)
	if !ok {
		return errors.New("only a server from StartOff has an outlet")
	}
	_, err := b.commands.WriteString(commands)
	return errors.Join(err, b.SetPower(on))
}

func (b *redfishBMC) read(w http.ResponseWriter, r *http.Request) {
	if medium, size, inserted := b.bmc.Medium(); inserted {
		http.ServeContent(w, r, "medium.iso", time.Time{}, io.NewSectionReader(medium, 0, size))
	} else {
		http.NotFound(w, r)
	}
}

func (b *redfishBMC) Commands() ([]string, error) {
	text, err := os.ReadFile(b.commands.Name())
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' }), err
}

func (b *redfishBMC) SetPower(on bool) error {
	if !on {
		b.bmc.Edit(redfish.SystemPath, func(system redfish.Resource) { system["PowerState"] = "Off" })
	}
	return nil
}

func (b *redfishBMC) Close() {
	b.drive.Close()
	b.commands.Close()
}

func (b *redfishBMC) devices() []string {
	args := []string{"-uuid", b.bmc.Text(redfish.SystemPath, "UUID"), "-smbios", "type=1,serial=" + b.bmc.Text(redfish.SystemPath, "SerialNumber")}
	if !b.fromMedium.Swap(false) {
		return args
	}
	return append(args, "-drive", "if=none,id=medium,media=cdrom,readonly=on,format=raw,file.driver=http,file.timeout=600,file.url="+b.drive.URL,
		"-device", "qemu-xhci", "-device", "usb-storage,drive=medium,removable=on,bootindex=0")
}
