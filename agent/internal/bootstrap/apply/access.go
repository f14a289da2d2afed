package apply

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/accounts"
	"github.com/hostlease/hostlease/agent/internal/bootstrap/cloudconfig"
	"github.com/hostlease/hostlease/agent/internal/rootfs"
	"github.com/hostlease/hostlease/agent/internal/system"
)

const (
	sudoersFile = "/etc/sudoers.d/90-hostlease"
	doasFile    = "/etc/doas.conf"
)

func (w *work) checkSudo(ctx context.Context) error {
	for _, u := range w.Users {
		if len(u.Sudo) == 0 {
			continue
		}
		// A broken rule can lock the operator out of sudo.
		visudo := exec.CommandContext(ctx, "visudo", "--check", "--quiet", "--file=-")
		visudo.Stdin = strings.NewReader(sudoRules(u))
		if err := visudo.Run(); err != nil && !errors.Is(err, exec.ErrNotFound) {
			return fmt.Errorf("%s.sudo: visudo rejects it (%w); write a rule such as 'ALL=(ALL) NOPASSWD:ALL'", u.Key, err)
		}
	}
	return nil
}

// grantAccess comes after write_files, and adds to what that wrote.
func (w *work) grantAccess(ctx context.Context) (err error) {
	var files []file
	add := func(f file, fault error) {
		if files = append(files, f); fault != nil && err == nil {
			err = fmt.Errorf("%s: %w", f.key, fault)
		}
	}
	for _, u := range system.Pick(w.tree.System, w.Users, nil) {
		if len(u.Sudo) > 0 {
			add(w.lines(u.Key+".sudo", sudoersFile, sudoRules(u), ofRoot(0o440), ofRoot(0o750)))
		}
		if len(u.Doas) > 0 {
			add(w.lines(u.Key+".doas", doasFile, strings.Join(u.Doas, "\n")+"\n", ofRoot(0o440), ofRoot(0o755)))
		}
		if len(u.AuthorizedKeys) > 0 {
			add(w.authorizedKeys(ctx, u.Key+".ssh_authorized_keys", u.Name, u.AuthorizedKeys))
		}
	}
	if len(w.RootKeys) > 0 {
		add(w.authorizedKeys(ctx, "ssh_authorized_keys", "root", w.RootKeys))
	}
	if err != nil {
		return err
	}
	return w.write(files...)
}

func sudoRules(u cloudconfig.User) string {
	var rules strings.Builder
	for _, rule := range u.Sudo {
		fmt.Fprintf(&rules, "%q %s\n", u.Name, rule) // unquoted, a name in capitals is an alias
	}
	return rules.String()
}

func (w *work) authorizedKeys(ctx context.Context, key, user string, keys []string) (file, error) {
	account, err := accounts.Find(ctx, w.tree, accounts.User, user)
	if err != nil {
		return file{key: key}, err
	}
	if account == nil || !system.Pick(w.tree.System, w.tree.Has(account.Home), true) { // a test root gets one
		return file{key: key}, fmt.Errorf("user %q has no home; let it have one, or make it in hooks.provision", user)
	}
	home, err := w.tree.Resolve(account.Home)
	if err != nil {
		return file{key: key}, err
	}
	// The user owns these, and a link would have root hand over any file.
	name := rootfs.Name(filepath.Join(string(home), ".ssh/authorized_keys"))
	if resolved, err := w.tree.Resolve(name.Path()); err != nil || resolved != name {
		return file{key: key}, fmt.Errorf("%s or its folder is a link, or cannot be reached; make it a regular file", name.Path())
	}
	owned := func(mode fs.FileMode) rootfs.Attributes {
		return rootfs.Attributes{Mode: &mode, UID: account.ID, GID: account.Group}
	}
	return w.lines(key, name.Path(), strings.Join(keys, "\n")+"\n", owned(0o600), owned(0o700))
}
