package cleanup

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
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

// maxCopiesSize bounds the content that one baseline holds of the operator's files.
const maxCopiesSize = 8 << 20

// operatorFile is a file, folder or link that an area had before the tenant.
// It is spared only while it is the same: a tenant may put a secret in any file.
type operatorFile struct {
	Path string      `json:"path"`
	Mode fs.FileMode `json:"mode"`
	UID  int         `json:"uid,omitempty"`
	GID  int         `json:"gid,omitempty"`
	// Identity is a small file's SHA-256, a large one's size and time, or a link's target.
	Identity string `json:"identity,omitempty"`
	// Restorable is set if it can be put back, with Data as a file's content.
	Restorable bool   `json:"restorable,omitempty"`
	Data       []byte `json:"data,omitempty"`
}

// operatorTrees lists where the operator may have files among a node's. A
// folder ends in a slash, so that a link to it is followed.
func (h Host) operatorTrees(links map[string]link) []string {
	trees := under(kubeletDir+"/", kubeletInputs...)
	for _, a := range allAreas() {
		if l := links[a.path]; a.path == kubeletDir && !l.shared(a) && (l.To != "" || !h.isLink(a.path)) {
			trees = append(trees, slices.DeleteFunc(h.glob(a.path+"/*"), func(path string) bool { return a.owns(filepath.Base(path)) })...)
		} else if l.shared(a) {
			trees = append(trees, under(a.path+"/", slices.DeleteFunc(slices.Clone(l.Had), func(name string) bool { return !a.owns(name) })...)...)
		} else if (!h.isLink(a.path) || l.To != "") && a.own != nil && (a.path == kubernetesDir || !slices.Contains(cleanedPaths, a.path)) {
			trees = append(trees, a.path+"/")
		}
	}
	for _, d := range h.withNamedUnits(distributions) {
		for _, pattern := range d.unitFiles {
			trees = append(trees, h.glob(pattern)...)
		}
	}
	return union(nil, trees)
}

// tenantsAlways reports whether a folder holds only containers or volumes.
func tenantsAlways(path string) bool {
	return slices.ContainsFunc(distributions, func(d distribution) bool {
		return path == d.volumes || path == d.kubeletDir || slices.Contains(d.runtimeDirs, path)
	})
}

// surveyOperatorFiles notes none beside a node's credentials, since they may be that node's.
func (h Host) surveyOperatorFiles(_ context.Context, b *Baseline) error {
	if len(h.heldEvidence(nil)) > 0 {
		return nil
	}
	room := int64(maxCopiesSize)
	note := func(path string, entry fs.DirEntry, err error) error {
		seen := h.asSeen(path)
		switch skip := h.kept(seen) || tenantsAlways(seen); {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
			return nil
		case err != nil:
			return err
		case skip && entry.IsDir():
			return fs.SkipDir
		case skip, entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0, b.Links[seen].To != "":
			return nil
		}
		f, err := h.readOperatorFile(seen, min(room, maxConfigSize))
		b.OperatorFiles, room = append(b.OperatorFiles, f), room-int64(len(f.Data))
		return err
	}
	for _, tree := range h.operatorTrees(b.Links) {
		if err := filepath.WalkDir(strings.TrimSuffix(h.root, "/")+tree, note); err != nil {
			return err
		}
	}
	return nil
}

// WithoutTenant returns the host whose cleaning takes the files in its areas for the operator's.
func (h Host) WithoutTenant(ctx context.Context) (Host, error) {
	var now Baseline
	err := cmp.Or(h.surveyLinks(ctx, &now), h.surveyOperatorFiles(ctx, &now))
	h.before.OperatorFiles = now.Stale().OperatorFiles
	return h, err
}

// readOperatorFile takes its content too, if that is within a size.
func (h Host) readOperatorFile(path string, room int64) (operatorFile, error) {
	onDisk := filepath.Join(h.root, path)
	info, identity, err := identifyFile(onDisk)
	if err != nil {
		return operatorFile{}, err
	}
	stat := info.Sys().(*syscall.Stat_t)
	f := operatorFile{Path: path, Mode: info.Mode(), UID: int(stat.Uid), GID: int(stat.Gid), Identity: identity}
	if f.Restorable = !f.Mode.IsRegular(); !f.Restorable && info.Size() <= room {
		f.Data, err = os.ReadFile(onDisk)
		f.Restorable = true
	}
	return f, err
}

func (h Host) identity(path string) string {
	_, identity, _ := identifyFile(filepath.Join(h.root, path)) // one that is gone has none
	return identity
}

// editedLater reports whether the file was changed only after the bootstrap, and so by the operator.
func (h Host) editedLater(f operatorFile) bool {
	info, err := os.Lstat(filepath.Join(h.root, f.Path))
	return err == nil && info.Mode().IsRegular() && slices.Contains(h.made.Untouched, f.Path) && !h.unchanged(f)
}

func identifyFile(path string) (info fs.FileInfo, identity string, err error) {
	switch info, err = os.Lstat(path); {
	case err != nil:
	case info.Mode().Type() == fs.ModeSymlink:
		identity, err = os.Readlink(path)
	case info.Mode().IsRegular() && info.Size() > maxConfigSize: // such as a program, or gigabytes of images
		identity = fmt.Sprint(info.Size(), "@", info.ModTime().UnixNano())
	case info.Mode().IsRegular():
		identity, err = digest(path)
	}
	return info, identity, err
}

func digest(path string) (string, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer f.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, f)
	return hex.EncodeToString(hash.Sum(nil)), err
}

func (h Host) unchanged(f operatorFile) bool {
	info, identity, err := identifyFile(filepath.Join(h.root, f.Path))
	return err == nil && info.Mode().Type() == f.Mode.Type() && identity == f.Identity
}

// OperatorFiles puts back those that the tenant changed or removed. It
// overwrites nothing, so [Host.RemoveData] must have succeeded.
func (h Host) OperatorFiles() Task {
	return func(context.Context) (changes []change, _ error) {
		// A distribution that the tenant did not use is the operator's to change.
		swept := pathsOf(h.areas())
		for _, d := range h.distributions() {
			swept = append(swept, d.unitFiles...)
		}
		for _, f := range h.before.OperatorFiles {
			if f.Restorable && matchesAbove(f.Path, swept) && !h.unchanged(f) && !h.editedLater(f) && !h.keptAnywhere(f.Path) {
				changes = append(changes, change{"put back " + f.Path, func(context.Context) error { return h.makeWayTo(f.Path, f.remake) }})
			}
		}
		return changes, nil
	}
}

func (f operatorFile) remake(tree rootfs.FS, name rootfs.Name) (err error) {
	if _, err := tree.Lstat(string(name)); !errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(err, fmt.Errorf("%w; remove it, or list it in clean.keepPaths", fs.ErrExist))
	}
	a := rootfs.Attributes{Mode: new(f.Mode &^ fs.ModeType), UID: f.UID, GID: f.GID}
	switch f.Mode.Type() {
	case fs.ModeDir:
		err = tree.MakeFolders(name, a)
	case fs.ModeSymlink:
		err = tree.Symlink(f.Identity, string(name))
	default:
		var file *os.File
		if file, err = tree.Create(name, a, os.O_EXCL); err == nil {
			_, err = file.Write(f.Data)
			err = cmp.Or(err, file.Sync(), file.Close())
		}
	}
	return cmp.Or(err, durable.Sync(tree.OnDisk(name.Parent())))
}

// makeWayTo makes the folders above a path, and then has it written. It follows no link at its end.
func (h Host) makeWayTo(path string, write func(rootfs.FS, rootfs.Name) error) error {
	tree, err := rootfs.Open(h.sys)
	if err != nil {
		return err
	}
	defer tree.Close()
	folder, err := tree.Resolve(filepath.Dir(path))
	if err != nil {
		return err
	}
	name := rootfs.Name(filepath.Join(string(folder), filepath.Base(path)))
	if err := tree.MakeParents(name); err != nil {
		return err
	}
	return write(tree, name)
}

// matchesAbove reports whether a pattern matches the path, or a folder above it.
func matchesAbove(path string, patterns []string) bool {
	for ; path != "/"; path = filepath.Dir(path) {
		if matchesAny(path, patterns) {
			return true
		}
	}
	return false
}
