// Package rootfs reaches a host's files by the paths that the host uses,
// whether its root is "/" or a test's folder.
package rootfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/hostlease/hostlease/agent/internal/system"
)

// maxLinks is the kernel's limit for one path.
const maxLinks = 40

// Name is a path from the root with no symbolic link in it, such as "etc/motd".
type Name string

// Path is the name as the host sees it.
func (n Name) Path() string { return filepath.Join("/", string(n)) }

// Parent is the folder above. That of the root is the root.
func (n Name) Parent() Name { return Name(filepath.Dir(string(n))) }

// FS is a host's tree. No path or link leads out of it.
type FS struct {
	*os.Root
	System system.System
}

// Open opens a system's tree.
func Open(s system.System) (FS, error) {
	folder, err := s.Root()
	if err != nil {
		return FS{}, err
	}
	root, err := os.OpenRoot(folder)
	return FS{root, s}, err
}

// Resolve follows links as the kernel would if this tree were "/". os.Root
// alone refuses absolute ones, such as /var/run. The path need not exist.
func (f FS) Resolve(path string) (Name, error) {
	if len(path) >= syscall.PathMax {
		return "", fmt.Errorf("%.64s…: %w", path, syscall.ENAMETOOLONG)
	}
	done, rest := ".", strings.Split(path, "/")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(".", filepath.Join("/", done, rest[0])) // ".." stops at the root
		rest = rest[1:]
		info, err := f.Lstat(next)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		if err != nil || info.Mode().Type() != fs.ModeSymlink {
			done = next
			continue
		}
		if links++; links > maxLinks {
			return "", fmt.Errorf("%s: %w", path, syscall.ELOOP)
		}
		target, err := f.Readlink(next)
		if err != nil {
			return "", err
		}
		if filepath.IsAbs(target) {
			done = "."
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return Name(done), nil
}

// Read returns the content of the file that path leads to.
func (f FS) Read(path string) ([]byte, error) {
	name, err := f.Resolve(path)
	if err != nil {
		return nil, err
	}
	return f.ReadFile(string(name))
}

// Has reports whether path leads to anything.
func (f FS) Has(path string) bool {
	name, err := f.Resolve(path)
	if err == nil {
		_, err = f.Lstat(string(name))
	}
	return err == nil
}

// OnDisk is the name as this process sees it.
func (f FS) OnDisk(name Name) string { return filepath.Join(f.Name(), string(name)) }

// Within reports whether path is folder or lies in it. Both must be clean.
func Within(path, folder string) bool {
	return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/")
}

// WithinAny is [Within] for several folders.
func WithinAny(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return Within(path, folder) })
}

// ReadSmall returns the content of a plain file of at most 1 MiB, or else nothing.
func ReadSmall(onDisk string) []byte {
	if info, err := os.Stat(onDisk); err != nil || !info.Mode().IsRegular() || info.Size() > 1<<20 {
		return nil
	}
	data, _ := os.ReadFile(onDisk) // what cannot be read says nothing
	return data
}
