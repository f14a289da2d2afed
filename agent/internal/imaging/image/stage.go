package image

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/hostlease/hostlease/lease"
)

// chunk is the size of each buffer.
const chunk = 1 << 20

// Limits are in bytes, and 0 is none. Disk bounds the unpacked size. Memory bounds
// what the staged file and its scratch files allocate at once.
type Limits struct{ Disk, Memory int64 }

// Progress is told the bytes as served, by one goroutine at a time. total is -1 if unknown.
type Progress func(done, total int64)

// Errors of Stage that a caller may tell apart.
var (
	ErrChecksum = errors.New("wrong checksum")
	ErrDisk     = errors.New("the image is larger than the disk")
	ErrMemory   = errors.New("the image is larger than the memory for staging it")
)

// Stage fills raw, an empty regular file, with the unpacked image, sparse. It
// returns nil only if the checksum matched. Scratch files go beside raw, unnamed.
func Stage(ctx context.Context, src Source, raw *os.File, limits Limits, p Progress) error {
	if err := src.Check(); err != nil {
		return err
	}
	sum, err := src.Sum(ctx)
	if err != nil {
		return err
	}
	s := &staging{raw: raw, limits: limits}
	defer func() { s.scratch.Close() }()
	err = s.fetch(ctx, src.URL, sum, p)
	if err == nil && s.scratch != nil {
		err = s.convert(ctx) // only now, so that no unverified table is followed
	}
	if err != nil {
		return fmt.Errorf("image %s: %w", Redact(src.URL), cmp.Or(ctx.Err(), err))
	}
	return nil
}

type staging struct {
	raw       *os.File
	scratch   *os.File // the qcow2, if it is one
	limits    Limits
	allocated int64
}

// badContent is a fault in the bytes, for which a wrong checksum is the better explanation.
type badContent struct{ error }

func damaged(err error) error {
	return badContent{fmt.Errorf("it cannot be unpacked: %w; make the image again", err)}
}

// fetch downloads and hashes on one core while it unpacks on another.
func (s *staging) fetch(ctx context.Context, address string, want lease.Sum, p Progress) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	body, total, err := open(ctx, address)
	if err != nil {
		return err
	}
	defer body.Close()
	pr, pw := io.Pipe()
	unpacked := make(chan error, 1)
	go func() {
		err := s.unpack(ctx, pr, total)
		if _, bad := errors.AsType[badContent](err); err != nil && !bad {
			cancel()
		}
		pr.Close()
		unpacked <- err
	}()
	err = s.pump(ctx, pw, body, want, total, p)
	stopped := ctx.Err() != nil
	if err != nil {
		cancel()
	}
	pw.CloseWithError(err)
	if unpackErr := <-unpacked; stopped || err == nil {
		return cmp.Or(unpackErr, err)
	}
	return err
}

// pump hashes all of body, also after w has stopped listening.
func (s *staging) pump(ctx context.Context, w io.Writer, body io.Reader, want lease.Sum, total int64, p Progress) error {
	sum := sha256.New()
	if want.Hash() == lease.SHA512 {
		sum = sha512.New()
	}
	buf := make([]byte, chunk)
	for done := int64(0); ctx.Err() == nil; {
		n, err := body.Read(buf)
		done += int64(n)
		if err := s.fitsPacked(max(done, total)); err != nil {
			return err
		}
		if n > 0 {
			_, _ = w.Write(buf[:n])
			sum.Write(buf[:n])
			if p != nil {
				p(done, total)
			}
		}
		if err == io.EOF {
			if got := fmt.Sprintf("%s:%x", want.Hash(), sum.Sum(nil)); got != string(want) {
				return fmt.Errorf("%w: the %s served have %s, not %s; check that the file is whole, and that the checksum is of it as served, before unpacking", ErrChecksum, Size(done), got, want)
			}
			return nil
		} else if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (s *staging) unpack(ctx context.Context, served io.ReadCloser, total int64) error {
	content, atLeast, err := decompress(bufio.NewReaderSize(served, chunk), total)
	if err != nil {
		return err
	}
	defer content.Close()
	defer served.Close() // first, since the decoder waits for its read to end
	r := bufio.NewReader(content)
	head, err := r.Peek(sector)
	if err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is a stream that was cut short
		return undecodable(err)
	}
	if isTar(head) {
		return s.unpackTar(ctx, r)
	}
	return s.unpackDisk(ctx, r, atLeast)
}

// unpackDisk stages a raw image or a fixed VHD, or fills the scratch file with a qcow2.
func (s *staging) unpackDisk(ctx context.Context, content io.Reader, atLeast int64) error {
	// Each round holds one sector back, which may turn out to be a VHD's footer.
	dst, fits, buf, held := s.raw, s.fits, make([]byte, chunk+sector), 0
	for size := int64(0); ctx.Err() == nil; {
		n, err := fill(content, buf[held:])
		data, last := buf[:held+n], err == io.EOF //nolint:errorlint // a wrapped EOF is a stream that was cut short
		if err != nil && !last {
			return undecodable(err)
		}
		if size == 0 && bytes.HasPrefix(data, qcow2Magic) {
			if err := s.checkQcow2(data); err != nil {
				return err
			}
			if s.scratch, err = unnamedFile(filepath.Dir(s.raw.Name())); err != nil {
				return err
			}
			dst, fits = s.scratch, s.fitsPacked
		} else if size == 0 {
			if err := checkRaw(data); err != nil {
				return err
			}
		}
		if !last {
			data = data[:chunk]
		} else if dst == s.raw {
			if data, err = withoutVHDFooter(data, size); err != nil {
				return err
			}
		}
		if err := fits(max(size+int64(len(data)), atLeast-sector)); err != nil {
			return err
		}
		if err := s.store(dst, data, size); err != nil {
			return err
		}
		if size += int64(len(data)); last {
			return dst.Truncate(size)
		}
		held = copy(buf, buf[chunk:])
	}
	return ctx.Err()
}

// fill differs from io.ReadFull in that a clean end does not look like a cut-off stream.
func fill(r io.Reader, buf []byte) (n int, err error) {
	for n < len(buf) && err == nil {
		var m int
		m, err = r.Read(buf[n:])
		n += m
	}
	return n, err
}
