package image

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
)

const (
	sector = 512
	// maxTarEntries tells a disk with its notes from a root file system, which has files named *.img too.
	maxTarEntries = 100
)

var diskExtensions = []string{".raw", ".img", ".qcow2", ".vhd", ".vhdx", ".vmdk", ".vdi"}

func isTar(head []byte) bool {
	if hasAt(head, 257, "ustar") {
		return true
	}
	// The oldest format has no magic, only its header's checksum.
	_, err := tar.NewReader(bytes.NewReader(head)).Next()
	return err == nil
}

// unpackTar stages the archive's one disk. It reads on to the end, where a second
// disk or the compression's own checksum may be.
func (s *staging) unpackTar(ctx context.Context, content io.Reader) error {
	content = &bounded{ctx: ctx, r: content, fits: s.fitsPacked}
	archive := tar.NewReader(content)
	var disk *tar.Header
	var others []string
	for entries := 0; ; entries++ {
		h, err := archive.Next()
		if err == io.EOF {
			break
		} else if err != nil {
			return undecodable(err)
		}
		if entries == maxTarEntries {
			return badContent{fmt.Errorf("it is a tar of over %d files, as of a root file system; serve the image of a whole disk", maxTarEntries)}
		}
		if h.Typeflag != tar.TypeReg && h.Typeflag != tar.TypeGNUSparse {
			continue
		}
		file := bufio.NewReader(archive) // which repeats its error
		switch head, _ := file.Peek(2 * sector); {
		case !isDisk(h, head):
			others = append(others, h.Name)
		case disk != nil:
			return badContent{fmt.Errorf("it is a tar with several disks, %.80q and %.80q; unpack it with 'tar xf', and serve one", disk.Name, h.Name)}
		default:
			disk = h
			if err := s.unpackDisk(ctx, file, h.Size); err != nil {
				return err
			}
		}
	}
	if _, err := io.Copy(io.Discard, content); err != nil {
		return undecodable(err)
	}
	if disk == nil {
		return badContent{fmt.Errorf("it is a tar that holds no disk, only %.80q; put one raw or qcow2 image in it, named *.raw, *.img or *.qcow2", others[:min(len(others), 5)])}
	}
	return nil
}

func isDisk(h *tar.Header, head []byte) bool {
	name := strings.ToLower(path.Base(h.Name))
	if strings.HasPrefix(name, "._") { // macOS keeps a file's attributes there
		return false
	}
	// A Linux kernel starts with a boot sector too.
	bootable := hasAt(head, 510, "\x55\xaa") && !hasAt(head, 514, "HdrS") && h.Size%sector == 0
	return bootable || bytes.HasPrefix(head, qcow2Magic) || slices.Contains(diskExtensions, path.Ext(name))
}

// bounded keeps what a tar's reader skips from going on without end.
type bounded struct {
	ctx  context.Context
	r    io.Reader
	fits func(int64) error
	read int64
}

func (b *bounded) Read(p []byte) (int, error) {
	if err := errors.Join(b.ctx.Err(), b.fits(b.read)); err != nil {
		return 0, err
	}
	n, err := b.r.Read(p)
	b.read += int64(n)
	return n, err
}
