package undo

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/hostlease/hostlease/agent/internal/durable"
	"github.com/hostlease/hostlease/agent/internal/rootfs"
)

// maxAppendedSize keeps a file that a user has blown up out of memory.
const maxAppendedSize = 128 << 20

// Append notes bytes that are to be added to a file, which is to get the
// attributes. Its backup is the content that the file will then have.
func (r *Recorder) Append(name rootfs.Name, added []byte, a rootfs.Attributes) error {
	if r.noted[name] {
		return nil // the whole file is taken back
	}
	c := change{Kind: newAppended, File: name}
	var old []byte
	info, err := r.tree.Lstat(string(name))
	if errors.Is(err, fs.ErrNotExist) {
		err = r.note(name.Parent(), newFolder)
	} else if err == nil {
		c.Kind = oldAppended
		c.describe(info)
		c.NewAttributes = a.Mode != nil && *a.Mode != c.Mode ||
			a.UID != rootfs.Unchanged && a.UID != c.UID || a.GID != rootfs.Unchanged && a.GID != c.GID
		var f *os.File
		if f, old, err = openAndRead(r.tree.Root, string(name), info, os.O_RDONLY); err == nil {
			f.Close()
		}
	}
	if err != nil {
		return err
	}
	if coming, ok := r.coming[name]; ok {
		old = coming
	}
	c.Offset, r.coming[name] = len(old), slices.Concat(old, added)
	if err := durable.WriteFile(r.log.backup(len(r.changes)), r.coming[name], 0o600); err != nil {
		return fmt.Errorf("back up %s: %w", name.Path(), err)
	}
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
	var content []byte
	if opened, statErr := f.Stat(); statErr != nil || !os.SameFile(info, opened) {
		err = fmt.Errorf("%s was replaced while it was opened", name)
	} else if content, err = io.ReadAll(io.LimitReader(f, maxAppendedSize+1)); len(content) > maxAppendedSize {
		err = fmt.Errorf("%s grew while it was read", name)
	}
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, content, nil
}

// takeBack removes an append once: a second pass could take the operator's
// lines for it. But one that a later backup holds comes back with each pass.
func (r *reversal) takeBack(folder *os.Root, c change, backup string) error {
	done := backup + ".done"
	replacedLater := slices.ContainsFunc(r.changes, func(o change) bool { return o.Kind == oldFile && o.File == c.File })
	if _, err := os.Stat(done); err == nil && !replacedLater {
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
	rest := withoutAppend(now, written, c.Offset)
	if !bytes.HasPrefix(now, rest) {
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

// withoutAppend takes written[offset:] out of now. In a file that was edited
// since, it goes by whole lines, and spares as many of each as were there before.
func withoutAppend(now, written []byte, offset int) []byte {
	if len(now) >= offset && bytes.HasPrefix(written, now) {
		return now[:offset]
	}
	start := bytes.LastIndexByte(written[:offset], '\n') + 1
	unended := string(written[start:offset]) // the append began within this line
	old, added, lines := splitLines(written[:start]), splitLines(written[start:]), splitLines(now)
	surplus := map[string]int{}
	for _, line := range lines {
		surplus[line]++
	}
	for _, line := range old {
		surplus[line]--
	}
	// Lines such as "}" are the append's only where it stands, if it is still whole.
	from := 0
	for i := range len(lines) - len(added) + 1 {
		if slices.Equal(lines[i:i+len(added)], added) {
			from = i
		}
	}
	toRemove := map[string]int{}
	for _, line := range added {
		toRemove[line]++
	}
	var rest strings.Builder
	for i, line := range lines {
		if i >= from && toRemove[line] > 0 && surplus[line] > 0 {
			toRemove[line]--
			surplus[line]--
			if unended == "" || line != added[0] {
				continue
			}
			line, unended = unended, ""
		}
		rest.WriteString(line + "\n")
	}
	if !bytes.HasSuffix(now, []byte("\n")) && rest.Len() > len(now) {
		return now // nothing was removed
	}
	return []byte(rest.String())
}

func splitLines(text []byte) (lines []string) {
	for line := range strings.Lines(string(text)) {
		lines = append(lines, strings.TrimSuffix(line, "\n"))
	}
	return lines
}
