package lease

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
)

// BIOSOrder tells a host which BIOS settings are wanted. The host compares them
// with its own from then on, and reports that in [Report.BIOS].
type BIOSOrder struct {
	OneShot
	// Settings are empty once none are wanted.
	Settings BIOSSettings `json:"settings"`
	// Serial rises with each change of the settings. The host only repeats it.
	Serial int64 `json:"serial,omitempty"`
	// Step is what an idle host is to do beyond that.
	Step BIOSStep `json:"step,omitempty"`
}

// BIOSStep is a part of applying settings. Staging may take minutes, so the reboot needs an order of its own.
type BIOSStep string

// The steps, in their order.
const (
	BIOSStage  BIOSStep = "stage"
	BIOSReboot BIOSStep = "reboot"
)

// Verb is SetBIOS.
func (BIOSOrder) Verb() Verb { return SetBIOS }

func (o BIOSOrder) validate() error { return cmp.Or(o.OneShot.validate(), o.Settings.Check()) }

// BIOSSettings are values as text, by the vendor's names.
type BIOSSettings map[string]string

const maxBIOSName, maxBIOSValue = 256, 1024

// biosPassword is as in package bmc, which the coordinator does not link.
var biosPassword = regexp.MustCompile(`(?i)(password|passwd|passphrase|pwd|secret)(salt|hash)?([_#][0-9a-f]{1,4}|[0-9]*)$`)

// Check keeps passwords out of etcd and the journal. No error quotes a value.
func (s BIOSSettings) Check() error {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		switch {
		case name == "" || len(name) > maxBIOSName:
			return fmt.Errorf("the name %.40q must have 1 to %d bytes", name, maxBIOSName)
		case biosPassword.MatchString(name):
			return fmt.Errorf("%q is a password, which cannot be read back; set it in the BMC's own interface", name)
		case len(s[name]) > maxBIOSValue:
			return fmt.Errorf("the value of %q has over %d bytes", name, maxBIOSValue)
		}
	}
	return nil
}

// Digest stands for the settings in a report. It is empty if there are none.
func (s BIOSSettings) Digest() string {
	if len(s) == 0 {
		return ""
	}
	text, _ := json.Marshal(s) // strings always can be, and it sorts the names
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:12])
}

// BIOSState is how a host's BIOS stands to the wanted settings.
type BIOSState string

// The states. A free host claims only in the first two.
const (
	BIOSApplied     BIOSState = "applied"
	BIOSDiffers     BIOSState = "differs" // and the host would take the order to apply them
	BIOSChecking    BIOSState = "checking"
	BIOSApplying    BIOSState = "applying"
	BIOSNotApplied  BIOSState = "notApplied" // and these settings get no further reboot
	BIOSInvalid     BIOSState = "invalid"
	BIOSUnsupported BIOSState = "unsupported"
	BIOSFailing     BIOSState = "failing" // and the agent tries again
)

// BIOS answers the latest BIOSOrder. It has only the serial while no settings are wanted.
type BIOS struct {
	Serial int64     `json:"serial,omitempty"`
	Digest string    `json:"digest,omitempty"`
	State  BIOSState `json:"state,omitempty"`
	// Staged says that the differences wait only for the order to reboot.
	Staged bool `json:"staged,omitempty"`
	// Message has the differences, or the cause and its remedy.
	Message string `json:"message,omitempty" lease:"message"`
}
