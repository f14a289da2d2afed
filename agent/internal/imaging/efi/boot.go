package efi

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/google/uuid"
)

// description marks our boot entry, which each reinstall uses again.
const description = "Hostlease"

// Entry names a loader on a partition.
type Entry struct {
	Partition   uint32    `json:"partition"`
	StartSector uint64    `json:"startSector"`
	Sectors     uint64    `json:"sectors"`
	PartitionID uuid.UUID `json:"partitionID"`
	Loader      string    `json:"loader"`
	// MBRSignature is the disk's. It takes PartitionID's place on a disk with no GPT.
	MBRSignature *uint32 `json:"mbrSignature,omitempty"`
}

// Number is the #### of a Boot#### variable.
type Number uint16

func (n Number) variable() string { return fmt.Sprintf("Boot%04X%s", uint16(n), global) }

// Add stores the entry, and changes neither another entry nor the boot order.
// The running system may need our last one, so only an equal one is used again.
func (v Variables) Add(e Entry) (Number, error) {
	option := e.loadOption()
	order, err := v.order()
	for n := Number(0); err == nil && n < math.MaxUint16; n++ {
		var old []byte
		if old, err = v.read(n.variable()); bytes.Equal(old, option) {
			return n, nil
		} else if err == nil && len(old) == 0 && !slices.Contains(order, n) {
			return n, v.write(n.variable(), option)
		}
	}
	return 0, errors.Join(errors.New("no boot entry is free"), err)
}

// Prefer puts an entry first in the boot order, and removes our earlier ones.
func (v Variables) Prefer(first Number) error {
	old, err := v.order()
	if err != nil {
		return err
	}
	value := binary.LittleEndian.AppendUint16(nil, uint16(first))
	var stale []Number
	for _, n := range old {
		switch option, _ := v.read(n.variable()); {
		case n == first:
		case len(option) > headerBytes && bytes.HasPrefix(option[headerBytes:], text(description)):
			stale = append(stale, n)
		default:
			value = binary.LittleEndian.AppendUint16(value, uint16(n))
		}
	}
	if err := v.write("BootOrder"+global, value); err != nil {
		return err
	}
	for _, n := range stale {
		v.remove(n.variable())
	}
	return nil
}

func (v Variables) order() ([]Number, error) {
	value, err := v.read("BootOrder" + global)
	order := make([]Number, len(value)/2)
	_, _ = binary.Decode(value, binary.LittleEndian, order) // the value is long enough
	return order, err
}

// headerBytes is what precedes the description in a load option.
const headerBytes = 6

// loadOption is an EFI_LOAD_OPTION with a short-form device path, which the
// firmware matches against every disk's partitions.
func (e Entry) loadOption() []byte {
	const active, media, hardDrive, filePath, end, entire = 1, 4, 1, 4, 0x7f, 0xff
	le := binary.LittleEndian
	node := func(kind, subtype byte, body []byte) []byte {
		return append(le.AppendUint16([]byte{kind, subtype}, uint16(4+len(body))), body...)
	}
	partition := le.AppendUint64(le.AppendUint64(le.AppendUint32(nil, e.Partition), e.StartSector), e.Sectors)
	path := slices.Concat(
		node(media, hardDrive, slices.Concat(partition, e.signature())),
		node(media, filePath, text(strings.ReplaceAll("/"+e.Loader, "/", `\`))),
		node(end, entire, nil))
	return slices.Concat(le.AppendUint16(le.AppendUint32(nil, active), uint16(len(path))), text(description), path)
}

// signature ends a hard drive's node: 16 bytes, the kind of table, and the kind of those bytes.
func (e Entry) signature() []byte {
	const mbr, gpt = 1, 2
	var id uuid.UUID
	if e.MBRSignature != nil {
		binary.LittleEndian.PutUint32(id[:], *e.MBRSignature)
		return append(id[:], mbr, mbr)
	}
	id = e.PartitionID
	for _, field := range [][]byte{id[0:4], id[4:6], id[6:8]} {
		slices.Reverse(field)
	}
	return append(id[:], gpt, gpt)
}

func text(s string) (encoded []byte) {
	for _, unit := range utf16.Encode([]rune(s + "\x00")) {
		encoded = binary.LittleEndian.AppendUint16(encoded, unit)
	}
	return encoded
}
