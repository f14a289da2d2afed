package bmc

import (
	"context"
	"encoding/json"
	"errors"
)

// ErrBadSetting means that a name or a value was refused, and so nothing was staged.
var ErrBadSetting = errors.New("the BIOS settings are refused")

// ErrNeedsRedfish is an ErrUnsupported.
var ErrNeedsRedfish error = marked{errors.New("BIOS settings need a BMC with Redfish; name it as redfish://HOST"), ErrUnsupported}

// Value is a BIOS attribute's, as JSON: a string, a number, a boolean or null.
type Value string

// MarshalJSON keeps the type that the BMC gave.
func (v Value) MarshalJSON() ([]byte, error) { return []byte(v), nil }

// UnmarshalJSON gives equal values the same spelling.
func (v *Value) UnmarshalJSON(data []byte) error {
	var text string
	if *v = Value(data); v.isText() && json.Unmarshal(data, &text) == nil {
		*v = textValue(text)
	}
	return nil
}

// String has no quotes, and is empty for null.
func (v Value) String() (text string) {
	if json.Unmarshal([]byte(v), &text) != nil {
		return string(v)
	}
	return text
}

func (v Value) isText() bool { return v != "" && v[0] == '"' }

func textValue(text string) Value {
	quoted, _ := json.Marshal(text) // a string always can be
	return Value(quoted)
}

// Attributes are BIOS settings, by the vendor's names.
type Attributes map[string]Value

// BIOSSettings show a password that is set, or its hash, as "***".
type BIOSSettings struct {
	Attributes Attributes `json:"attributes"`
	// Pending has only what the next reset changes.
	Pending Attributes `json:"pending"`
}

// Difference is a wanted value that does not hold, or will not after the next reset.
type Difference struct {
	Name string
	// Next is the pending value, or else the current one.
	Current, Next, Wanted Value
}

// Component is a piece of firmware.
type Component struct{ Name, Version string }

// Versions are what a server runs below its system.
type Versions struct {
	// Components start with the BIOS and the BMC.
	Components []Component
	// SecureBoot is Enabled or Disabled for the current boot, or empty.
	SecureBoot string
}

// Firmware reads and changes a server's firmware settings. Wanted values are text,
// and get the type of their attribute. A password is never among them.
type Firmware interface {
	BIOS(ctx context.Context) (BIOSSettings, error)
	// CompareBIOS changes nothing. It fails with ErrBadSetting where StageBIOS would.
	CompareBIOS(ctx context.Context, wanted map[string]string) ([]Difference, error)
	// StageBIOS makes the values pending, reads that back, and returns what differed
	// before. A current value takes a pending change back. It restarts nothing.
	StageBIOS(ctx context.Context, wanted map[string]string) ([]Difference, error)
	Versions(ctx context.Context) (Versions, error)
}

// FirmwareOf fails unless the connection is over Redfish.
func FirmwareOf(c Conn) (Firmware, error) {
	if f, ok := c.(Firmware); ok {
		return f, nil
	}
	return nil, ErrNeedsRedfish
}
