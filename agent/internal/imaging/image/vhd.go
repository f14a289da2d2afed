package image

import (
	"encoding/binary"
	"errors"
)

// A fixed VHD is a raw disk and one more sector, its footer.
const (
	vhdMagic  = "conectix"
	vhdSizeAt = 48
	vhdTypeAt = 60
	vhdFixed  = 2
)

// withoutVHDFooter takes the last bytes of an image, which start at offset.
func withoutVHDFooter(tail []byte, offset int64) ([]byte, error) {
	end := len(tail) - sector
	if end < 0 || !hasAt(tail, end, vhdMagic) {
		return tail, nil
	}
	footer := tail[end:]
	if binary.BigEndian.Uint32(footer[vhdTypeAt:]) != vhdFixed || binary.BigEndian.Uint64(footer[vhdSizeAt:]) != uint64(offset)+uint64(end) {
		return nil, badContent{errors.New("its VHD footer does not describe it; " + convertFrom("vpc"))}
	}
	return tail[:end], nil
}
