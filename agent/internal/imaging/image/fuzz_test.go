package image

import (
	"archive/tar"
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"testing"
)

// FuzzImage stages any bytes, and the same bytes as the disk in a tar.
func FuzzImage(f *testing.F) {
	footer := append([]byte(vhdMagic), make([]byte, sector-len(vhdMagic))...)
	binary.BigEndian.PutUint64(footer[vhdSizeAt:], sector)
	binary.BigEndian.PutUint32(footer[vhdTypeAt:], vhdFixed)
	for _, seed := range [][]byte{dirt(sector), slices.Concat(dirt(sector), footer), tarOf(f, dirt(9)), []byte("BZh91AY&SY")} {
		f.Add(seed)
	}
	limits := Limits{Disk: 1 << 20, Memory: 4 << 20}
	f.Fuzz(func(t *testing.T, data []byte) {
		alone, aloneErr := stage(t, local(t, data), limits)
		inTar, tarErr := stage(t, local(t, tarOf(t, data)), limits)
		if errors.Is(aloneErr, ErrChecksum) || errors.Is(tarErr, ErrChecksum) {
			t.Errorf("a right checksum was called wrong: %v, %v", aloneErr, tarErr)
		}
		if aloneErr != nil {
			return
		}
		disk, err := os.ReadFile(alone.Name())
		must(t, err)
		if int64(len(disk)) > limits.Disk {
			t.Errorf("%d bytes were staged", len(disk))
		}
		if bytes.Equal(disk, data) || len(disk) == len(data)-sector && bytes.HasPrefix(data, disk) && hasAt(data, len(disk), vhdMagic) {
			must(t, tarErr)
			wantContent(t, inTar.Name(), disk)
		}
	})
}

func tarOf(t testing.TB, disk []byte) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	headerErr := w.WriteHeader(&tar.Header{Name: "disk.raw", Size: int64(len(disk))})
	_, err := w.Write(disk)
	if err := errors.Join(headerErr, err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}
