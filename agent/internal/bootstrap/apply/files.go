package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/accounts"
	"github.com/hostlease/hostlease/agent/internal/bootstrap/cloudconfig"
	"github.com/hostlease/hostlease/agent/internal/rootfs"
)

// file is one write.
type file struct {
	key     string
	name    rootfs.Name
	content []byte
	append  bool
	rootfs.Attributes
	// folders are the attributes of the folders that have to be made.
	folders rootfs.Attributes
}

// ofRoot has root as the owner.
func ofRoot(mode fs.FileMode) rootfs.Attributes { return rootfs.Attributes{Mode: &mode} }

func (w *work) checkFiles(ctx context.Context) error {
	files, folders := map[rootfs.Name]bool{}, map[rootfs.Name]bool{}
	for _, f := range w.Files {
		if err := ctx.Err(); err != nil {
			return fmt.Errorf("write_files takes too long to check (%w); write fewer files", err)
		}
		// A package may bring the owner of a deferred file.
		if _, err := w.owner(ctx, f); err != nil && (!f.Defer || len(w.Packages.Install) == 0) {
			return err
		}
		name, err := w.tree.Resolve(f.Path)
		if err != nil {
			return fmt.Errorf("%s.path: %w; name a file in a folder", f.Key, err)
		}
		info, err := w.tree.Lstat(string(name))
		clash := folders[name] || err == nil && !info.Mode().IsRegular()
		for above := name.Parent(); above != "."; above = above.Parent() {
			clash, folders[above] = clash || files[above], true
		}
		if files[name] = true; clash {
			return fmt.Errorf("%s.path: %s is a folder or a device, or lies under a file; name a regular file", f.Key, f.Path)
		}
	}
	return nil
}

// owner gives rootfs.Unchanged for a name that is not given, or that users has yet to make.
func (w *work) owner(ctx context.Context, f cloudconfig.File) (a rootfs.Attributes, err error) {
	if a.UID, err = w.id(ctx, accounts.User, f.User); err == nil {
		a.GID, err = w.id(ctx, accounts.Group, f.Group)
	}
	if err != nil {
		return a, fmt.Errorf("%s.owner: %w", f.Key, err)
	}
	return a, nil
}

func (w *work) id(ctx context.Context, kind accounts.Kind, name string) (int, error) {
	if name == "" {
		return rootfs.Unchanged, nil
	}
	if id, err := strconv.ParseUint(name, 10, 31); err == nil || name == "root" {
		return int(id), nil
	}
	entry, err := accounts.Find(ctx, w.tree, kind, name)
	if err != nil {
		return 0, err
	} else if entry != nil {
		return entry.ID, nil
	}
	if kind == accounts.Group && slices.ContainsFunc(w.Groups, func(g cloudconfig.Group) bool { return g.Name == name }) {
		return rootfs.Unchanged, nil
	}
	for _, u := range w.Users {
		if kind == accounts.User && u.Name != name || kind == accounts.Group && !slices.Contains(groupsOf(u), name) {
			continue
		}
		// A user that exists gets no new group.
		if existing, err := accounts.Find(ctx, w.tree, accounts.User, u.Name); err != nil || existing == nil {
			return rootfs.Unchanged, err
		}
	}
	return 0, fmt.Errorf("the host has no %s %q; add it under users, or make it in hooks.provision",
		map[accounts.Kind]string{accounts.User: "user", accounts.Group: "group"}[kind], name)
}

func (w *work) writeFiles(ctx context.Context, deferred bool) error {
	var files []file
	planned := map[rootfs.Name]bool{}
	for _, f := range w.Files {
		if f.Defer != deferred {
			continue
		}
		name, err := w.tree.Resolve(f.Path)
		if err != nil {
			return fmt.Errorf("%s.path: %w", f.Key, err)
		}
		a, err := w.owner(ctx, f)
		if err != nil {
			return err
		}
		// An append keeps what it is not told to change.
		if a.Mode = f.Mode; !f.Append || !planned[name] && !w.tree.Has(f.Path) {
			a = rootfs.Attributes{Mode: cmp.Or(a.Mode, new(fs.FileMode(0o644))), UID: max(a.UID, 0), GID: max(a.GID, 0)}
		}
		planned[name] = true
		files = append(files, file{f.Key, name, f.Content, f.Append, a, ofRoot(0o755)})
	}
	return w.write(files...)
}

// lines is an append that starts on a line of its own.
func (w *work) lines(key, path, text string, a, folders rootfs.Attributes) (file, error) {
	name, err := w.tree.Resolve(path)
	if old, _ := w.tree.ReadFile(string(name)); len(old) > 0 && old[len(old)-1] != '\n' { // it need not exist
		text = "\n" + text
	}
	return file{key, name, []byte(text), true, a, folders}, err
}

// edit rewrites a config file, if that changes it.
func (w *work) edit(key, path string, change func(old string) string) error {
	name, err := w.tree.Resolve(path)
	var old []byte
	if err == nil {
		old, err = w.tree.ReadFile(string(name))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: %w", key, err)
	}
	if text := change(string(old)); text != string(old) {
		return w.write(file{key, name, []byte(text), false, ofRoot(0o644), ofRoot(0o755)})
	}
	return nil
}

// write records all the files with one sync, and then writes them.
func (w *work) write(files ...file) error {
	for _, f := range files {
		if err := w.note(f); err != nil {
			return fmt.Errorf("%s: %w", f.key, err)
		}
		if unit, isNew := w.newUnit(f.name); isNew && w.tree.System.HasUnits() {
			w.record.NewUnit(unit, f.name)
		}
	}
	if err := w.record.Save(); err != nil {
		return err
	}
	for _, f := range files {
		if err := w.put(f); err != nil {
			return fmt.Errorf("%s: write %s: %w", f.key, f.name.Path(), err)
		}
	}
	return nil
}

func (w *work) note(f file) error {
	if f.append {
		return w.record.Append(f.name, f.content, f.Attributes)
	}
	return w.record.File(f.name)
}

func (w *work) put(f file) error {
	if err := w.tree.MakeFolders(f.name.Parent(), f.folders); err != nil {
		return err
	}
	flag := os.O_TRUNC
	if f.append {
		flag = os.O_APPEND
	}
	out, err := w.tree.Create(f.name, f.Attributes, flag)
	if err != nil {
		return err
	}
	_, err = out.Write(f.content)
	return errors.Join(err, out.Close())
}
