package config

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/hostlease/hostlease/bmc"
	"github.com/hostlease/hostlease/lease"
)

// The two values of bmc.address that are no address.
const (
	InBand = "auto"
	NoBMC  = "none"
)

const maxPasswordBytes = 1024

// errCAUnchecked keeps an edit of a Host from undoing what the Secret demands.
var errCAUnchecked = errors.New("the Secret has ca.crt, so its password goes only to a BMC with that certificate; " +
	"use Redfish over HTTPS without disableCertificateVerification in spec.bmc, or name a Secret without ca.crt")

// BMC says how to reach a BMC.
type BMC struct {
	Address            string `yaml:"address"`
	Username           string `yaml:"username"`
	PasswordFile       string `yaml:"passwordFile"`
	CAFile             string `yaml:"caFile"`
	InsecureSkipVerify bool   `yaml:"insecureSkipVerify"`

	// Given, if set, stands in for the files.
	Given *lease.Entry `yaml:"-"`
}

// Remote reports whether the BMC is reached over a network.
func (b BMC) Remote() bool { return b.Given != nil || b.Address != InBand && b.Address != NoBMC }

func (c *Config) checkBMC() error {
	b := &c.BMC
	if word := strings.ToLower(cmp.Or(b.Address, InBand)); word == InBand || word == NoBMC {
		b.Address = word
		return nil
	}
	if _, err := bmc.ParseAddress(b.Address); err != nil {
		return fmt.Errorf("bmc.address: %w", err)
	}
	if b.Username == "" || b.PasswordFile == "" {
		return errors.New("bmc.address needs bmc.username and bmc.passwordFile; set both, or write auto to use the BMC in band")
	}
	return nil
}

// Resolve reads the files that b names, as they are now.
func (b BMC) Resolve() (c bmc.Config, err error) {
	if !b.Remote() {
		return c, nil
	}
	c.Username, c.InsecureSkipVerify = b.Username, b.InsecureSkipVerify
	if c.Address, err = bmc.ParseAddress(b.Address); err != nil {
		return c, err
	}
	if b.Given != nil {
		if b.Given.CA != "" && (c.InsecureSkipVerify || !c.Address.HasTLS()) {
			return c, errCAUnchecked
		}
		if c.Password = b.Given.Password; b.Given.CA != "" {
			c.RootCAs = x509.NewCertPool()
			c.RootCAs.AppendCertsFromPEM([]byte(b.Given.CA)) // with none, nothing is trusted
		}
	}
	if b.CAFile != "" {
		if c.RootCAs, err = readCAs(b.CAFile); err != nil {
			return c, fmt.Errorf("%w; name the PEM file of the BMC's certificate or its CA", err)
		}
	}
	if b.PasswordFile != "" {
		if c.Password, err = readPassword(b.PasswordFile); err != nil {
			return c, fmt.Errorf("%w; name a file that holds the BMC's password alone, on one line", err)
		}
	}
	return c, nil
}

// readPassword drops what an editor adds. Spaces on its line stay: they may be meant.
func readPassword(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxPasswordBytes+1))
	lines := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\r' || r == '\n' })
	switch lines = slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" }); {
	case err != nil:
		return "", err
	case len(text) > maxPasswordBytes:
		return "", fmt.Errorf("%s has over %d bytes", path, maxPasswordBytes)
	case len(lines) == 0:
		return "", fmt.Errorf("%s is empty", path)
	case len(lines) > 1:
		return "", fmt.Errorf("%s has several lines", path)
	case strings.ContainsRune(lines[0], 0):
		return "", fmt.Errorf("%s is not UTF-8 text", path)
	default:
		return lines[0], nil
	}
}

func readCAs(path string) (*x509.CertPool, error) {
	pem, err := os.ReadFile(path)
	if err == nil {
		pem, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), pem)
	}
	pool := x509.NewCertPool()
	if err == nil && !pool.AppendCertsFromPEM(pem) {
		err = fmt.Errorf("%s holds no certificate", path)
	}
	return pool, err
}
