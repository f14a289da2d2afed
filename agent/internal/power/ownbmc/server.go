package ownbmc

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/hostlease/hostlease/bmc"
	"github.com/hostlease/hostlease/lease"
)

// Identity is what the firmware of the host under root says of it.
func Identity(root string) bmc.Identity {
	dmi := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(root, "sys/class/dmi/id", name)) // what is absent proves nothing
		return strings.TrimSpace(string(text))
	}
	return bmc.Identity{UUID: dmi("product_uuid"), Serial: dmi("product_serial"), BoardSerial: dmi("board_serial")}
}

// Server is Identity without the placeholders, which do not even prove themselves.
func Server(root string) (s lease.Server) {
	id := Identity(root)
	if bmc.Prove(bmc.Info{UUID: id.UUID}, id) == nil {
		s.UUID = id.UUID
	}
	if bmc.Prove(bmc.Info{Serial: id.Serial}, id) == nil {
		s.Serial = id.Serial
	}
	if bmc.Prove(bmc.Info{BoardSerial: id.BoardSerial}, id) == nil {
		s.BoardSerial = id.BoardSerial
	}
	return s
}
