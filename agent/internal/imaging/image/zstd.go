package image

import (
	"bufio"
	"io"
	"math"

	"github.com/klauspost/compress/zstd"
)

// A zstd block has a header of three bytes: the mark of a frame's last block, the kind, and the size.
const (
	blockHeaderBytes, frameSumBytes = 3, 4
	lastBlock, kindBits, runKind    = 0b001, 0b110, 0b010
	sizeShift                       = 3
	maxFrameHeaderBytes             = 18
	maxBlockBytes                   = 128 << 10
)

// spelledZeros is a zstd stream with each run of zeros as a raw block, which decodes the
// same. The library fills a run byte by byte, and that took most of a sparse image's time.
// What is not well-formed passes unchanged, for the decoder to refuse.
type spelledZeros struct {
	r *bufio.Reader
	// These are read next, in this order.
	header        []byte
	zeros, passed int64

	inFrame, hasSum bool
}

func (s *spelledZeros) Read(p []byte) (n int, err error) {
	if len(s.header) == 0 && s.zeros == 0 && s.passed == 0 {
		if err := s.next(); err != nil {
			return 0, err
		}
	}
	switch {
	case len(s.header) > 0:
		n = copy(p, s.header)
		s.header = s.header[n:]
	case s.zeros > 0:
		n = copy(p, zeros[:s.zeros])
		s.zeros -= int64(n)
	default:
		n, err = s.r.Read(p[:min(int64(len(p)), s.passed)])
		s.passed -= int64(n)
	}
	return n, err
}

// next looks at the frame's header or the block that follows.
func (s *spelledZeros) next() error {
	head, err := s.r.Peek(maxFrameHeaderBytes)
	if err != nil && err != io.EOF {
		return err
	}
	var frame zstd.Header
	switch {
	case s.inFrame && len(head) > blockHeaderBytes:
		s.nextBlock(head)
	case !s.inFrame && frame.Decode(head) == nil:
		s.inFrame, s.hasSum, s.passed = !frame.Skippable, frame.HasCheckSum, int64(frame.HeaderSize)+int64(frame.SkippableSize)
	default:
		s.passed = math.MaxInt64
	}
	return nil
}

func (s *spelledZeros) nextBlock(head []byte) {
	size := (int64(head[0]) | int64(head[1])<<8 | int64(head[2])<<16) >> sizeShift
	s.inFrame = head[0]&lastBlock == 0
	switch {
	case head[0]&kindBits != runKind:
		s.passed = blockHeaderBytes + size
	case head[blockHeaderBytes] != 0 || size > maxBlockBytes:
		s.passed = blockHeaderBytes + 1
	default:
		s.header, s.zeros = []byte{head[0] &^ kindBits, head[1], head[2]}, size
		_, _ = s.r.Discard(blockHeaderBytes + 1) // they have been seen
	}
	if !s.inFrame && s.hasSum {
		s.passed += frameSumBytes
	}
}
