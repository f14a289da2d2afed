package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hostlease/hostlease/bmc"
	"github.com/hostlease/hostlease/lease"
)

// Fenced is another host that this agent may power.
type Fenced struct {
	Host               string `yaml:"host"`
	Address            string `yaml:"address"`
	Username           string `yaml:"username"`
	PasswordFile       string `yaml:"passwordFile"`
	CAFile             string `yaml:"caFile"`
	InsecureSkipVerify bool   `yaml:"insecureSkipVerify"`

	// Given is set by [Given] alone.
	Given *lease.Entry `yaml:"-"`
}

// Given returns an entry that names no file, since it has the coordinator's password and CA.
func Given(e lease.Entry) Fenced {
	return Fenced{Host: e.Host, Address: e.Address, Username: e.Username, InsecureSkipVerify: e.InsecureSkipVerify, Given: &e}
}

// BMC says how to reach that host's BMC.
func (f Fenced) BMC() BMC {
	return BMC{Address: f.Address, Username: f.Username, PasswordFile: f.PasswordFile, CAFile: f.CAFile, InsecureSkipVerify: f.InsecureSkipVerify, Given: f.Given}
}

// HoldsBMCPasswords reports whether root on this host could read a BMC's password.
func (c *Config) HoldsBMCPasswords() bool { return c.Fence != nil || c.BMC.PasswordFile != "" }

// checkFence drops the host's own entry, so that a rack can share one list. It
// leaves Fence nil only if there was no entry: the own one has a password too.
func (c *Config) checkFence() error {
	if len(c.Fence) == 0 {
		c.Fence = nil
	}
	if len(c.Fence) > lease.MaxTargets {
		return fmt.Errorf("fence has %d entries, and the limit is %d; share them among more fencers", len(c.Fence), lease.MaxTargets)
	}
	for i := range c.Fence {
		f := &c.Fence[i]
		f.Host = strings.ToLower(strings.TrimSpace(f.Host))
		_, err := bmc.ParseAddress(f.Address)
		switch {
		case len(f.Host) > maxNameLength || !nodeName.MatchString(f.Host):
			return fmt.Errorf("fence[%d].host is %.300q; write the name of that server's Host", i, f.Host)
		case slices.ContainsFunc(c.Fence[:i], func(earlier Fenced) bool { return earlier.Host == f.Host }):
			return fmt.Errorf("fence[%d] repeats host %s; keep one entry", i, f.Host)
		case slices.Contains([]string{"", InBand, NoBMC}, strings.ToLower(f.Address)):
			return fmt.Errorf("fence[%d].address must name that host's BMC, such as redfish://10.0.0.5 or ipmi://10.0.0.5", i)
		case err != nil:
			return fmt.Errorf("fence[%d].address: %w", i, err)
		case f.Username == "" || f.PasswordFile == "":
			return fmt.Errorf("fence[%d] needs username and passwordFile; set both", i)
		}
	}
	c.Fence = slices.DeleteFunc(c.Fence, func(f Fenced) bool { return f.Host == c.Name })
	return nil
}
