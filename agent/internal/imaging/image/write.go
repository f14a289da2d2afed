package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// ownMemory is what staging leaves free for the decoders.
const ownMemory = 256 << 20

// Rest is what becomes of a disk beyond the image's end.
type Rest int

// An old signature there, such as a backup GPT or a RAID's, would pass for the new system's.
const (
	EraseRest Rest = iota
	KeepRest
)

// Write stages an image in os.TempDir, then copies it to a block device or a regular
// file, which it creates if need be, and syncs. It returns the image's size.
func Write(ctx context.Context, src Source, path string, rest Rest, p Progress) (Size, error) {
	t, err := openDestination(path, src)
	if err != nil {
		return 0, err
	}
	defer func() { t.file.Close() }()
	raw, err := unnamedFile(os.TempDir())
	if err != nil {
		return 0, fmt.Errorf("stage the image: %w; set TMPDIR to a writable folder", err)
	}
	defer raw.Close()
	memory, err := memoryFor(raw)
	if err != nil {
		return 0, err
	}
	err = Stage(ctx, src, raw, Limits{Disk: t.diskSize, Memory: memory}, p)
	if errors.Is(err, ErrMemory) || errors.Is(err, unix.ENOSPC) {
		return 0, fmt.Errorf("%w; to stage it elsewhere than in %s, set TMPDIR", err, os.TempDir())
	} else if err != nil {
		return 0, err
	}
	var staged unix.Stat_t
	if err := unix.Fstat(int(raw.Fd()), &staged); err != nil {
		return 0, err
	}
	switch {
	case t.diskSize > 0:
		if err = t.copy(ctx, raw, staged.Size); err == nil && rest == EraseRest {
			err = t.eraseFrom(ctx, staged.Size)
		}
	case t.file == nil:
		err = t.create(ctx, raw, &staged)
	default:
		// A file is soon written, so a signal does not leave half of it.
		err = t.overwrite(context.WithoutCancel(ctx), raw, &staged)
	}
	return Size(staged.Size), err
}

// memoryFor is 0 unless raw lives in memory, where a full tmpfs may come later than the OOM killer.
func memoryFor(raw *os.File) (int64, error) {
	var where unix.Statfs_t
	if err := unix.Fstatfs(int(raw.Fd()), &where); err != nil || where.Type != unix.TMPFS_MAGIC {
		return 0, err
	}
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return 0, err
	}
	info, err := proc.Meminfo()
	if err != nil || info.MemAvailableBytes == nil {
		return 0, err
	}
	return max(int64(*info.MemAvailableBytes)-ownMemory, page), nil
}

type destination struct {
	path     string
	file     *os.File // nil until a missing file is created
	diskSize int64    // 0 for a regular file
}

func openDestination(path string, src Source) (*destination, error) {
	t := &destination{path: path}
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return t, creatable(path)
	}
	if u, err := locate(src.URL); err == nil && !remote(u) {
		if source, err := os.Stat(u.Path); err == nil && os.SameFile(source, info) {
			return nil, fmt.Errorf("target %s is the image itself; name another", path)
		}
	}
	if t.file, err = OpenTarget(path); err != nil || info.Mode().IsRegular() {
		return t, err
	}
	if t.diskSize, err = t.file.Seek(0, io.SeekEnd); t.diskSize <= 0 {
		t.file.Close()
		return nil, cmp.Or(err, fmt.Errorf("target %s has a size of 0; name a disk that is present", path))
	}
	return t, nil
}

// creatable keeps a mistyped or vanished disk from becoming a file.
func creatable(path string) error {
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("target %s is a link to nothing; name a disk or a file", path)
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return err
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	if strings.HasPrefix(dir+"/", "/dev/") && !strings.HasPrefix(dir+"/", "/dev/shm/") {
		return fmt.Errorf("target %s does not exist, and no file is created under /dev; 'lsblk' lists the disks", path)
	}
	if err := unix.Access(dir, unix.W_OK); err != nil {
		return fmt.Errorf("target %s cannot be created: %s: %w; name a file in a writable folder", path, dir, err)
	}
	return nil
}

func (t *destination) create(ctx context.Context, raw *os.File, staged *unix.Stat_t) error {
	dir, err := os.Open(filepath.Dir(t.path))
	if err != nil {
		return err
	}
	defer dir.Close()
	if t.file, err = os.OpenFile(t.path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o644); err != nil {
		return err
	}
	if err := t.overwrite(ctx, raw, staged); err != nil {
		return errors.Join(err, os.Remove(t.path))
	}
	return dir.Sync()
}

// overwrite works in place, so that the file keeps its owner, mode and links.
func (t *destination) overwrite(ctx context.Context, raw *os.File, staged *unix.Stat_t) error {
	info, err := t.file.Stat()
	if err != nil {
		return err
	}
	if err := claim(t.file, info); err != nil { // again, since a download takes time
		return err
	}
	var old unix.Stat_t
	var where unix.Statfs_t
	if err := errors.Join(unix.Fstat(int(t.file.Fd()), &old), unix.Fstatfs(int(t.file.Fd()), &where)); err != nil {
		return err
	}
	if lack := (staged.Blocks-old.Blocks)*512 - int64(where.Bavail)*where.Bsize; lack > 0 && where.Blocks > 0 {
		return fmt.Errorf("no space for the image in %s: its file system lacks %s; free that much", t.path, Size(lack))
	}
	// The first finds a size that is too large for the file system, while nothing is lost.
	for _, size := range []int64{staged.Size, 0, staged.Size} {
		if err := t.file.Truncate(size); err != nil {
			return err
		}
	}
	return t.copy(ctx, raw, staged.Size)
}

func (t *destination) copy(ctx context.Context, raw *os.File, size int64) error {
	err := Copy(ctx, t.file, raw, Range{Length: size})
	if err == nil {
		err = t.file.Sync()
	}
	if err != nil {
		return fmt.Errorf("%w; %s did not get the whole image, so write it again", err, t.path)
	}
	return nil
}

// eraseFrom ends each step on a sector, since a disk zeroes only whole ones by itself.
func (t *destination) eraseFrom(ctx context.Context, at int64) (err error) {
	for at < t.diskSize && err == nil {
		end := min(at/maxHole*maxHole+maxHole, t.diskSize)
		err = cmp.Or(Zero(t.file, Range{at, end - at}), t.file.Sync(), ctx.Err())
		at = end
	}
	if err != nil {
		return fmt.Errorf("%w; %s has the image, but may have old data after it, so write it again", err, t.path)
	}
	return nil
}
