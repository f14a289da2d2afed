package image

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"
	"github.com/lima-vm/go-qcow2reader/image/qcow2"
)

// QEMU's own limits, which also bound the reader's memory.
const (
	maxClusterBits = 21
	maxL1Entries   = 4 << 20
	maxQcow2Size   = 1 << 61
)

var qcow2Magic = []byte(qcow2.Magic)

// checkQcow2 comes before the library, which would open a backing file on this host.
func (s *staging) checkQcow2(head []byte) error {
	var h struct {
		qcow2.HeaderFieldsV2
		Features qcow2.IncompatibleFeatures
	}
	if _, err := binary.Decode(head, binary.BigEndian, &h); err != nil {
		return damaged(errors.New("the qcow2 header is cut off"))
	}
	has := func(bit int) bool { return h.Version > 2 && h.Features>>bit&1 == 1 }
	refuse := func(what string) error {
		return badContent{fmt.Errorf("it is a qcow2 with %s; make a plain one with 'qemu-img convert -O qcow2'", what)}
	}
	switch {
	case h.Version != 2 && h.Version != 3:
		return refuse(fmt.Sprint("version ", h.Version))
	case h.BackingFileOffset != 0:
		return refuse("a backing file")
	case has(qcow2.IncompatibleFeaturesExternalDataFileBit):
		return refuse("an external data file")
	case h.CryptMethod != qcow2.CryptMethodNone:
		return refuse("encryption")
	case has(qcow2.IncompatibleFeaturesCorruptBit), h.ClusterBits > maxClusterBits, h.L1Size > maxL1Entries, h.Size == 0, h.Size > maxQcow2Size:
		return damaged(errors.New("the qcow2 is corrupt or empty"))
	}
	return s.fits(int64(h.Size))
}

// convert turns the scratch file into the raw image.
func (s *staging) convert(ctx context.Context) error {
	setDecompressors()
	img, err := qcow2.Open(s.scratch, nil)
	if err != nil {
		return damaged(err)
	}
	if err := img.Readable(); err != nil {
		return damaged(err)
	}
	if err := s.raw.Truncate(img.Size()); err != nil {
		return err
	}
	buf := make([]byte, 1<<maxClusterBits)
	for at := int64(0); at < img.Size() && ctx.Err() == nil; {
		part := buf[:min(int64(len(buf)), img.Size()-at)]
		extent, err := img.Extent(at, int64(len(part)))
		if err != nil {
			return damaged(err)
		}
		if !extent.Zero || extent.Length < int64(len(part)) {
			if n, err := img.ReadAt(part, at); n < len(part) {
				return damaged(err)
			}
			if err := s.store(s.raw, part, at); err != nil {
				return err
			}
		}
		at += int64(len(part))
	}
	return ctx.Err()
}

var setDecompressors = sync.OnceFunc(func() {
	qcow2.SetDecompressor(qcow2.CompressionTypeZlib, func(r io.Reader) (io.ReadCloser, error) {
		return cluster{flate.NewReader(r)}, nil
	})
	qcow2.SetDecompressor(qcow2.CompressionTypeZstd, func(r io.Reader) (io.ReadCloser, error) {
		d, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(1<<maxClusterBits))
		if err != nil {
			return nil, err
		}
		return cluster{d.IOReadCloser()}, nil
	})
})

// cluster fills each read, since the library reads once and takes a cluster's end for the image's.
type cluster struct{ io.ReadCloser }

func (c cluster) Read(p []byte) (int, error) { return io.ReadFull(c.ReadCloser, p) }
