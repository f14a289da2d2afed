package bmc

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/google/uuid"
)

// What Prove can find, besides a match.
var (
	ErrForeign  = errors.New("the BMC belongs to another server")
	ErrUnproven = errors.New("nothing shows that the BMC is this server's")
)

// Identity is what a server's firmware says of it, through DMI.
type Identity struct {
	UUID, Serial, BoardSerial string
}

// Prove returns nil if the BMC's server is the one with that identity. The UUID
// decides where both sides have one, and else a serial number.
func Prove(info Info, id Identity) error {
	if theirs, ours := realUUID(info.UUID), realUUID(id.UUID); theirs != "" && ours != "" {
		if !slices.Contains(byteOrders(uuid.MustParse(theirs)), uuid.MustParse(ours)) {
			return fmt.Errorf("%w: its UUID is %s, and this server's is %s", ErrForeign, theirs, ours)
		}
		return nil
	}
	// The nodes of one enclosure may share its serial number, but never a board's.
	if theirs, ours := serials(info.BoardSerial), serials(id.BoardSerial); theirs != nil && ours != nil && !strings.Contains(ours[0], theirs[0]) {
		return fmt.Errorf("%w: its board is %s, and this server's is %s", ErrForeign, theirs[0], ours[0])
	}
	theirs, ours := serials(info.Serial, info.SKU, info.BoardSerial), serials(id.Serial, id.BoardSerial)
	switch {
	case len(theirs) == 0 || len(ours) == 0:
		return fmt.Errorf("%w: the two have neither a UUID nor a serial number to compare", ErrUnproven)
	case !slices.ContainsFunc(theirs, func(s string) bool { return slices.Contains(ours, s) }):
		return fmt.Errorf("%w: its serial number is %s, and this server's is %s", ErrForeign, theirs[0], ours[0])
	}
	return nil
}

// byteOrders are the ways in which firmware and BMCs spell one UUID.
func byteOrders(u uuid.UUID) []uuid.UUID {
	reversed := func(u uuid.UUID) uuid.UUID {
		slices.Reverse(u[:])
		return u
	}
	return []uuid.UUID{u, swapped(u), reversed(u), reversed(swapped(u))}
}

// swapped turns SMBIOS's little-endian first three fields around.
func swapped(u uuid.UUID) uuid.UUID {
	slices.Reverse(u[0:4])
	slices.Reverse(u[4:6])
	slices.Reverse(u[6:8])
	return u
}

var placeholderUUIDs = []uuid.UUID{uuid.Nil, uuid.Max, uuid.MustParse("03000200-0400-0500-0006-000700080009")}

// realUUID returns text trimmed, or "" if it identifies nothing.
func realUUID(text string) string {
	text = strings.TrimSpace(text)
	u, err := uuid.Parse(text)
	if err != nil || slices.Contains(placeholderUUIDs, u) || slices.Contains(placeholderUUIDs, swapped(u)) {
		return ""
	}
	return text
}

var placeholders = []string{
	"0123456789", "1234567890", "123456789", "default string", "to be filled by o.e.m.", "system serial number",
	"not specified", "not available", "not applicable", "unknown", "none", "n/a", "na",
}

// realText returns text trimmed, or "" if it is a maker's placeholder.
func realText(text string) string {
	text = strings.Trim(text, " \t\r\n\x00")
	if strings.Trim(text, "0.- ") == "" || slices.Contains(placeholders, strings.ToLower(text)) {
		return ""
	}
	return printable(text)
}

func serials(texts ...string) []string {
	var out []string
	for _, text := range texts {
		if s := strings.ToUpper(realText(text)); s != "" {
			out = append(out, s)
		}
	}
	return out
}

// printable keeps a BMC's text short, on one line, and harmless to a terminal.
func printable(text string) string {
	const limit = 300
	return strings.Join(strings.FieldsFunc(fmt.Sprintf("%.*s", limit, strings.ToValidUTF8(text, "?")), func(r rune) bool { return r == ' ' || unicode.IsControl(r) }), " ")
}
