package image

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"runtime/debug"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
	"github.com/ulikunitz/xz/lzma"
)

// The decoders' memory: enough for 'zstd --ultra -22', 'zstd --long' and 'xz -9'.
const (
	maxZstdWindow = 128 << 20
	maxXzDict     = 64 << 20
	maxXzHeap     = 2 * maxXzDict // the next block's dictionary comes on top
)

const (
	gzipMagic = "\x1f\x8b\x08"
	xzMagic   = "\xfd7zXZ\x00"
)

// decompress also returns a size that the content is known to reach.
func decompress(r *bufio.Reader, total int64) (content io.ReadCloser, atLeast int64, err error) {
	head, _ := r.Peek(zstd.HeaderMaxSize) // a short file is raw
	var frame zstd.Header
	switch {
	case frame.Decode(head) == nil:
		d, err := zstd.NewReader(r, zstd.WithDecoderMaxWindow(maxZstdWindow), zstd.WithDecoderLowmem(false))
		if err != nil {
			return nil, 0, err
		}
		return d.IOReadCloser(), int64(min(frame.FrameContentSize, math.MaxInt64)), nil
	case bytes.HasPrefix(head, []byte(gzipMagic)):
		content, err = gzip.NewReader(r)
	case bytes.HasPrefix(head, []byte(xzMagic)):
		var d *xz.Reader
		d, err = xz.ReaderConfig{DictCap: maxXzDict}.NewReader(bufio.NewReader(&xzEnd{r: r}))
		if err == nil {
			content = xzReader{d, debug.SetMemoryLimit(maxXzHeap)}
		}
	default:
		return io.NopCloser(r), total, nil
	}
	if err != nil {
		return nil, 0, undecodable(err)
	}
	return content, 0, nil
}

// xzReader holds the heap down until Close, since each block leaves a dictionary as garbage.
type xzReader struct {
	io.Reader
	oldLimit int64
}

func (x xzReader) Close() error {
	debug.SetMemoryLimit(x.oldLimit)
	return nil
}

// xzEnd lets a stream end only after a footer. The library takes a cut between two blocks for the end.
type xzEnd struct {
	r    io.Reader
	last [2]byte // but for zeros, which are padding
}

func (x *xzEnd) Read(p []byte) (int, error) {
	n, err := x.r.Read(p)
	tail := bytes.TrimRight(p[:n], "\x00")
	for _, b := range tail[max(0, len(tail)-2):] {
		x.last = [2]byte{x.last[1], b}
	}
	if err == io.EOF && string(x.last[:]) != "YZ" {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func undecodable(err error) error {
	if errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return badContent{errors.New("its zstd window takes too much memory; compress it with --long=27 or less")}
	}
	if _, ok := errors.AsType[*lzma.ErrDictSize](err); ok {
		return badContent{fmt.Errorf("its xz dictionary is larger than %s; compress it with a preset, such as -9", Size(maxXzDict))}
	}
	return damaged(err)
}

// checkRaw refuses what would otherwise pass for a raw image, and never boot.
func checkRaw(head []byte) error {
	if len(head) == 0 {
		return badContent{errors.New("it is empty; check the URL")}
	}
	if strings.HasPrefix(http.DetectContentType(head), "text/html") {
		return badContent{errors.New("it is a web page; check the URL and its credentials")}
	}
	for _, other := range []struct {
		offset      int
		magic, name string
	}{
		{0, gzipMagic, "compressed twice"},
		{0, xzMagic, "compressed twice"},
		{0, "\x28\xb5\x2f\xfd", "compressed twice"},
		{4, "1AY&SY", "compressed with bzip2"},
		{0, "\x04\x22\x4d\x18", "compressed with lz4"},
		{0, "PK\x03\x04", "a zip archive"},
		{257, "ustar", "a tar archive"},
		{0, "KDMV", "a VMDK"},
		{0, "vhdxfile", "a VHDX"},
		{0, "conectix", "a VHD"},
		{64, "\x7f\x10\xda\xbe", "a VDI"},
		{0, "QED\x00", "a QED"},
		{0, "\x5d\x00\x00\x80\x00", "compressed with lzma"},
	} {
		if bytes.HasPrefix(head[min(other.offset, len(head)):], []byte(other.magic)) {
			return badContent{fmt.Errorf("it is %s; serve a raw or qcow2 image, plain or compressed with zstd, gzip or xz", other.name)}
		}
	}
	return nil
}
