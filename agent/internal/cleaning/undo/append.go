package undo

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/hostlease/hostlease/agent/internal/durable"
	"github.com/hostlease/hostlease/agent/internal/rootfs"
)

// maxAppendedSize keeps a file that a user has blown up out of memory.
const maxAppendedSize = 128 << 20

// pendingAppend is a change that is not saved yet, and the size of its backup.
type pendingAppend struct{ index, size int }

// Append notes bytes that are to be added to a file, which is to get the
// attributes. Its backup is the content that the file will then have. Appends
// to one file before one Save are one change, with one backup.
func (r *Recorder) Append(name rootfs.Name, added []byte, a rootfs.Attributes) error {
	if r.noted[name] {
		return nil // the whole file is taken back
	}
	if _, begun := r.appends[name]; !begun {
		if err := r.beginAppend(name); err != nil {
			return err
		}
	}
	p := r.appends[name]
	if p.size += len(added); p.size > maxAppendedSize {
		return fmt.Errorf("%s would grow past %d MiB; append less to it", name.Path(), maxAppendedSize>>20)
	}
	r.appends[name] = p
	if c := &r.changes[p.index]; c.Kind == oldAppended {
		c.NewAttributes = c.NewAttributes || a.Mode != nil && *a.Mode != c.Mode ||
			a.UID != rootfs.Unchanged && a.UID != c.UID || a.GID != rootfs.Unchanged && a.GID != c.GID
	}
	backup, err := os.OpenFile(r.log.backup(p.index), os.O_WRONLY|os.O_APPEND, 0)
	if err == nil {
		_, err = backup.Write(added)
		err = cmp.Or(err, backup.Close())
	}
	if err != nil {
		return fmt.Errorf("back up %s: %w", name.Path(), err)
	}
	return nil
}

func (r *Recorder) beginAppend(name rootfs.Name) error {
	c := change{Kind: newAppended, File: name}
	var old []byte
	info, err := r.tree.Lstat(string(name))
	if errors.Is(err, fs.ErrNotExist) {
		err = r.note(name.Parent(), newFolder)
	} else if err == nil {
		c.Kind = oldAppended
		c.describe(info)
		var f *os.File
		if f, old, err = openAndRead(r.tree.Root, string(name), info, os.O_RDONLY); err == nil {
			f.Close()
		}
	}
	if err != nil {
		return err
	}
	if err := os.WriteFile(r.log.backup(len(r.changes)), old, 0o600); err != nil {
		return fmt.Errorf("back up %s: %w", name.Path(), err)
	}
	c.Offset, r.appends[name] = len(old), pendingAppend{len(r.changes), len(old)}
	return r.addFile(c)
}

// openAndRead opens only the regular file that info describes, since its owner
// could swap in a link to one of root's.
func openAndRead(folder *os.Root, name string, info fs.FileInfo, flag int) (*os.File, []byte, error) {
	if !info.Mode().IsRegular() || info.Size() > maxAppendedSize {
		return nil, nil, fmt.Errorf("%s is not a regular file of at most %d MiB", name, maxAppendedSize>>20)
	}
	f, err := folder.OpenFile(name, flag|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	content := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	if opened, statErr := f.Stat(); statErr != nil || !os.SameFile(info, opened) {
		err = fmt.Errorf("%s was replaced while it was opened", name)
	} else if _, err = content.ReadFrom(io.LimitReader(f, maxAppendedSize+1)); content.Len() > maxAppendedSize {
		err = fmt.Errorf("%s grew while it was read", name)
	}
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, content.Bytes(), nil
}

// takeBack removes an append once: a second pass could take the operator's
// lines for it. But one that a later backup holds comes back with each pass.
func (r *reversal) takeBack(folder *os.Root, c change, backup string) error {
	done := backup + ".done"
	if _, err := os.Stat(done); err == nil && !r.replaced[c.File] {
		return nil
	}
	written, err := os.ReadFile(backup)
	if err != nil || c.Offset < 0 || c.Offset > len(written) {
		return fmt.Errorf("%s is missing or cut short; edit the file by hand, and list it in clean.keepPaths", backup)
	}
	if err := r.strip(folder, c, written); err != nil {
		return fmt.Errorf("%w; mend it %s", err, orKeep)
	}
	return durable.WriteFile(done, nil, 0o600)
}

func (r *reversal) strip(folder *os.Root, c change, written []byte) error {
	base := filepath.Base(string(c.File))
	info, err := folder.Lstat(base)
	if absent(err) || err == nil && !info.Mode().IsRegular() {
		return nil // what was added went with the file
	} else if err != nil {
		return err
	}
	if stat := info.Sys().(*syscall.Stat_t); stat.Ino != c.Inode && stat.Nlink > 1 {
		return errors.New("a hard link to another file has taken its place")
	}
	f, now, err := openAndRead(folder, base, info, os.O_RDWR)
	if err != nil {
		return err
	}
	// In place and never by way of an empty file, since no backup has the later edits.
	var rest []byte
	if len(now) >= c.Offset && bytes.HasPrefix(written, now) {
		rest = now[:c.Offset]
	} else if rest = withoutAppend(now, written, c.Offset); len(rest) < len(now) {
		_, err = f.WriteAt(rest, 0)
	}
	if err == nil && len(rest) < len(now) {
		err = f.Truncate(int64(len(rest)))
	}
	switch err := cmp.Or(err, flush(f)); {
	case err != nil:
		return err
	case c.Kind == newAppended && len(rest) == 0:
		return cmp.Or(folder.Remove(base), r.sync(c.File.Parent()))
	case !c.NewAttributes:
		return nil
	}
	if f, err = r.tree.Create(c.File, c.attributes(), os.O_APPEND); err != nil {
		return err
	}
	return flush(f)
}

// withoutAppend takes written[offset:] out of now, an edited file that it
// overwrites. It goes by whole lines, and spares as many of each as were there before.
func withoutAppend(now, written []byte, offset int) []byte {
	start := bytes.LastIndexByte(written[:offset], '\n') + 1
	unended := written[start:offset] // the append began within this line
	old, added := written[:start], written[start:]

	// By hashes, since the lines themselves would take several times the file's size.
	seed := maphash.MakeSeed()
	key := func(line []byte) uint64 { return maphash.Bytes(seed, bytes.TrimSuffix(line, newline)) }
	type count struct{ added, surplus int32 }
	counts := map[uint64]count{}
	for line := range bytes.Lines(added) {
		counts[key(line)] = count{added: counts[key(line)].added + 1}
	}
	tally := func(text []byte, by int32) {
		for line := range bytes.Lines(text) {
			if c, ok := counts[key(line)]; ok {
				counts[key(line)] = count{c.added, c.surplus + by}
			}
		}
	}
	tally(now, 1)
	tally(old, -1)

	// Lines such as "}" are the append's only where it stands, if it is still whole.
	from := lastIndexOfLines(now, added)
	rest := now[:from]
	firstAdded, _, _ := bytes.Cut(added, newline)
	for line := range bytes.Lines(now[from:]) {
		k := key(line)
		if c := counts[k]; c.added == 0 || c.surplus <= 0 {
			rest = append(rest, line...)
		} else if counts[k] = (count{c.added - 1, c.surplus - 1}); len(unended) > 0 && k == key(firstAdded) {
			ending := line[len(firstAdded):]
			rest, unended = append(append(rest, unended...), ending...), nil
		}
	}
	return rest
}

var newline = []byte("\n")

// lastIndexOfLines finds where lines last stand in text as whole lines, or gives 0.
func lastIndexOfLines(text, lines []byte) int {
	framed := slices.Concat(newline, bytes.TrimSuffix(lines, newline), newline)
	if last := framed[:len(framed)-1]; bytes.HasSuffix(text, last) {
		return len(text) - len(last) + 1
	}
	return bytes.LastIndex(text, framed) + 1
}
