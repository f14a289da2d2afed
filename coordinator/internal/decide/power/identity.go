package power

import (
	"cmp"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/hostlease/hostlease/lease"
)

// likeness is what two sets of identifiers say of each other.
type likeness int

const (
	incomparable likeness = iota
	sameServer
	otherServer
)

// compareServers says whether a BMC is a host's: some identifier must match, and
// none may conflict. It is the rule of bmc.Prove, which the coordinator may not link
// and which a fencer of another version may not have. Agents leave placeholders out.
func compareServers(bmc, host lease.Server) likeness {
	serial, sku, board := foldSerial(bmc.Serial), foldSerial(bmc.SKU), foldSerial(bmc.BoardSerial)
	hostSerial, hostBoard := foldSerial(host.Serial), foldSerial(host.BoardSerial)
	// Dell's firmware gives a board's number as ".TAG.BOARD.".
	boardNames := append(strings.Split(strings.ReplaceAll(hostBoard, "/", "."), "."), hostBoard)
	known := func(number string) bool {
		return number != "" && (number == hostSerial || slices.Contains(boardNames, number))
	}
	// Its BMC has the tag in SKU, and the board's number as the serial.
	if sku != "" && sku == hostSerial && serial != hostSerial {
		serial, board = sku, cmp.Or(board, serial)
	}
	var (
		hasUUIDs      = bmc.UUID != "" && host.UUID != ""
		uuidDiffers   = hasUUIDs && !sameUUID(bmc.UUID, host.UUID)
		boardDiffers  = board != "" && hostBoard != "" && !slices.Contains(boardNames, board)
		mayBeTheBoard = board == "" && hostBoard != ""
		serialDiffers = serial != "" && !known(serial) && (hostSerial != "" || mayBeTheBoard)
	)
	switch {
	case uuidDiffers, boardDiffers, serialDiffers:
		return otherServer
	case hasUUIDs, known(serial), known(board):
		return sameServer
	}
	return incomparable
}

func foldSerial(text string) string { return strings.ToUpper(strings.Join(strings.Fields(text), " ")) }

// sameUUID allows for firmware that reverses the first three fields, all bytes, or both.
func sameUUID(a, b string) bool {
	x, errX := uuid.Parse(a)
	y, errY := uuid.Parse(b)
	if errX != nil || errY != nil {
		return strings.EqualFold(a, b)
	}
	for range 2 {
		mirrored := x
		if slices.Reverse(mirrored[:]); y == x || y == mirrored {
			return true
		}
		for _, field := range [][]byte{x[:4], x[4:6], x[6:8]} {
			slices.Reverse(field)
		}
	}
	return false
}
