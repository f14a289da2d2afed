package supervise

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"
	"time"
)

// Started returns when the run's program did, or the zero time.
func (r Runs) Started(name Name) time.Time {
	if info, err := os.Stat(r.named(name).path(startedFile)); err == nil {
		return info.ModTime().UTC()
	}
	return time.Time{}
}

// Output returns the last limit bytes that a run has printed, and how many came before them.
func (r Runs) Output(name Name, limit int64) (offset int64, _ []byte, _ error) {
	return r.named(name).output(limit)
}

func (r run) output(limit int64) (offset int64, _ []byte, _ error) {
	// In this order, a rotation in between shows one file twice, and skips none.
	newer, newerErr := readEnd(r.path(outputFile), limit)
	older, olderErr := readEnd(r.path(olderOutputFile), limit-int64(len(newer.data)))
	if older.inode == newer.inode {
		older = fileEnd{}
	}
	end := older.size + newer.size
	switch last := r.lastRotation(); last.inode {
	case 0:
	case newer.inode:
		end = last.end - last.size + newer.size
	default:
		end = last.end + newer.size
	}
	output := slices.Concat(older.data, newer.data)
	return max(0, end-int64(len(output))), output, errors.Join(newerErr, olderErr)
}

type fileEnd struct {
	inode uint64
	size  int64
	data  []byte
}

// readEnd takes a missing file for an empty one, as it is while the two change places.
func readEnd(path string, limit int64) (fileEnd, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return fileEnd{}, nil
	} else if err != nil {
		return fileEnd{}, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return fileEnd{}, err
	}
	length := min(limit, info.Size())
	data, err := io.ReadAll(io.NewSectionReader(f, info.Size()-length, length))
	return fileEnd{inodeOf(info), info.Size(), data}, err
}

func inodeOf(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

// rotation names the last file that filled up, and where it ends in all that was printed.
type rotation struct {
	inode     uint64
	size, end int64
}

// rotationFormat has a version, and a fixed length so that a full disk still takes the next.
const rotationFormat = "1 %20d %20d %20d\n"

func (r run) lastRotation() (last rotation) {
	text, _ := os.ReadFile(r.path(rotatedFile)) // without it, offsets count from the older file
	if _, err := fmt.Sscanf(string(text), rotationFormat, &last.inode, &last.size, &last.end); err != nil {
		return rotation{}
	}
	return last
}

// rotate makes the full output file the older one.
func (r run) rotate(full fs.FileInfo) error {
	start := r.lastRotation()
	if start.inode == inodeOf(full) { // its rename failed
		start.end -= start.size
	}
	if note, err := os.OpenFile(r.path(rotatedFile), os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
		fmt.Fprintf(note, rotationFormat, inodeOf(full), full.Size(), start.end+full.Size())
		note.Close()
	}
	return os.Rename(r.path(outputFile), r.path(olderOutputFile))
}
