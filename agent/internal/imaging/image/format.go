package image

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"encoding/binary"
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
		d, err := zstd.NewReader(&spelledZeros{r: r}, zstd.WithDecoderMaxWindow(maxZstdWindow), zstd.WithDecoderLowmem(false))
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
	case isBzip2(head):
		content = io.NopCloser(bzip2.NewReader(r))
	default:
		return io.NopCloser(r), total, nil
	}
	if err != nil {
		return nil, 0, undecodable(err)
	}
	return content, 0, nil
}

func isBzip2(head []byte) bool {
	return hasAt(head, 0, "BZh") && len(head) > 3 && '1' <= head[3] && head[3] <= '9'
}

func hasAt(data []byte, offset int, magic string) bool {
	return bytes.HasPrefix(data[min(offset, len(data)):], []byte(magic))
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
	if errors.Is(err, ErrDisk) {
		return err
	}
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
	if isTar(head) {
		return badContent{errors.New("it is a tar inside a tar; " + unpackWith("tar xf"))}
	}
	for _, other := range otherFormats {
		// A hybrid ISO has a partition table, and so is a disk.
		if hasAt(head, other.offset, other.magic) && (other.offset != isoOffset || !hasAt(head, 510, "\x55\xaa")) {
			return badContent{fmt.Errorf("it is %s; %s", other.name, other.remedy)}
		}
	}
	return nil
}

const (
	isoOffset = 32768
	twice     = "compressed twice, or compressed inside its tar"
	onlyOnce  = "compress only the file that is served, and only once"
)

var otherFormats = []struct {
	offset              int
	magic, name, remedy string
}{
	{0, gzipMagic, twice, onlyOnce},
	{0, xzMagic, twice, onlyOnce},
	{0, "\x28\xb5\x2f\xfd", twice, onlyOnce},
	{4, "1AY&SY", twice, onlyOnce},
	{0, "\x04\x22\x4d\x18", "compressed with lz4", unpackWith("lz4 -d")},
	{0, "\x02\x21\x4c\x18", "compressed with lz4", unpackWith("lz4 -d")},
	{0, "\x5d\x00\x00\x80\x00", "compressed with lzma", unpackWith("unlzma")},
	{0, "LZIP\x01", "compressed with lzip", unpackWith("lzip -d")},
	{0, "\x89LZO\x00", "compressed with lzop", unpackWith("lzop -d")},
	{0, "version https://git-lfs", "a pointer of Git LFS", "serve the file that 'git lfs pull' gets"},
	{0, "<?xml", "XML, such as a server's error", "check the URL, and whether it needs a login"},
	{0, "PK\x03\x04", "a zip archive", unpackWith("unzip")},
	{0, "7z\xbc\xaf\x27\x1c", "a 7z archive", unpackWith("7z x")},
	{0, "Rar!\x1a\x07", "a RAR archive", unpackWith("unrar x")},
	{0, "KDMV", "a VMDK", convertFrom("vmdk")},
	{0, "COWD", "a VMDK", convertFrom("vmdk")},
	{0, "# Disk DescriptorFile", "a VMDK's descriptor", convertFrom("vmdk")},
	{0, "vhdxfile", "a VHDX", convertFrom("vhdx")},
	{0, vhdMagic, "a dynamic VHD", convertFrom("vpc")},
	{64, "\x7f\x10\xda\xbe", "a VDI", convertFrom("vdi")},
	{0, "QED\x00", "a QED", convertFrom("qed")},
	{0, "WithoutFreeSpace", "a Parallels disk", convertFrom("parallels")},
	{0, "WithouFreSpacExt", "a Parallels disk", convertFrom("parallels")},
	{0, "\x3a\xff\x26\xed", "an Android sparse image", "convert it with 'simg2img FILE disk.raw'"},
	{isoOffset, "\x01CD001\x01", "an ISO, which holds an installer or a live system", "serve the system's raw or qcow2 disk image, often called its cloud image"},
}

func convertFrom(format string) string {
	return "convert it with 'qemu-img convert -f " + format + " -O raw FILE disk.raw'"
}

func unpackWith(command string) string {
	return "unpack it with '" + command + " FILE', and serve the disk plain or compressed with zstd, gzip, xz or bzip2"
}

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
