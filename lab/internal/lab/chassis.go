package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/hostlease/hostlease/lab/internal/ipmisim"
	"github.com/hostlease/hostlease/lab/internal/redfish"
)

// Protocol is how a Chassis is reached.
type Protocol string

// The protocols.
const (
	IPMI    Protocol = "IPMI"
	Redfish Protocol = "Redfish"
)

// Chassis is a host's BMC as a fencer sees it. One of its two fields is set.
type Chassis struct {
	Redfish *redfish.Server
	IPMI    *ipmisim.Sim

	lab *Lab
}

// InChassis gives the host a BMC that its own agent does not use. Over Redfish, a
// power-off also ends what runs on the host.
func InChassis(protocol Protocol) HostOption {
	return func(h *Host) {
		l := h.lab
		h.Chassis = &Chassis{lab: l}
		if protocol == Redfish {
			h.Chassis.Redfish = l.NewBMC()
			h.SetUUID(h.Chassis.Redfish.Text(redfish.SystemPath, "UUID"))
			h.Chassis.Redfish.OnPower(func(on bool) {
				if !on {
					h.PowerOff()
				}
			})
			return
		}
		dir := filepath.Join(h.dir, "bmc")
		l.Must(os.MkdirAll(dir, 0o755))
		sim, err := ipmisim.Start(l.t.Context(), dir)
		l.Must(err)
		l.t.Cleanup(sim.Close)
		l.Must(l.ledgers.Add(dir))
		h.Chassis.IPMI = sim
		h.SetUUID(ipmisim.UUID)
	}
}

// Fences puts the hosts on the agent's fence list.
func Fences(targets ...*Host) HostOption {
	return func(h *Host) { Configured(h.fenceList(targets))(h) }
}

// Fence is Fences for a host from NewHost, so that hosts can list each other.
func (h *Host) Fence(targets ...*Host) {
	h.lab.t.Helper()
	h.lab.Must(os.WriteFile(h.ConfigFile, []byte(h.lab.read(h.ConfigFile)+h.fenceList(targets)+"\n"), 0o644))
}

func (h *Host) fenceList(targets []*Host) string {
	h.lab.Must(os.MkdirAll(h.dir, 0o755))
	var entries []string
	for _, target := range targets {
		entries = append(entries, h.fenceEntry(target))
	}
	return "fence: [" + strings.Join(entries, ", ") + "]"
}

// PasswordFileFor is where a fencer has the password of the target's BMC.
func (h *Host) PasswordFileFor(target *Host) string { return h.File(target.Name + "-password") }

func (h *Host) fenceEntry(target *Host) string {
	var address, password string
	if s := target.Chassis.Redfish; s != nil {
		address, password = s.Address(), redfish.Password
	} else {
		address, password = target.Chassis.IPMI.Address(), ipmisim.Password
	}
	file := h.PasswordFileFor(target)
	h.lab.Must(os.WriteFile(file, []byte(password+"\n"), 0o600))
	return fmt.Sprintf("{host: %s, address: %q, username: %s, passwordFile: %s, insecureSkipVerify: true}", target.Name, address, redfish.Username, filepath.Base(file))
}

// Commands lists the power commands that the BMC has accepted, as "off" and "on".
func (c *Chassis) Commands() string {
	var commands []string
	if c.Redfish != nil {
		commands = c.Redfish.Counts().Resets
	} else {
		var err error
		commands, err = c.IPMI.Commands()
		c.lab.Must(err)
	}
	return strings.NewReplacer("ForceOff", "off", "On", "on", "power 0", "off", "power 1", "on").Replace(strings.Join(commands, " "))
}

// IgnorePower has the BMC accept power commands, and stay as it is.
func (c *Chassis) IgnorePower() {
	if c.Redfish != nil {
		c.Redfish.Set(redfish.IgnoresPower)
	} else {
		c.lab.Must(c.IPMI.IgnorePower())
	}
}

// Close takes the BMC off the network.
func (c *Chassis) Close() {
	if c.Redfish != nil {
		c.Redfish.Close()
	} else {
		c.IPMI.Close()
	}
}
