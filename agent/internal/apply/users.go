package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/hostlease/hostlease/agent/internal/accounts"
	"github.com/hostlease/hostlease/agent/internal/cloudconfig"
	"github.com/hostlease/hostlease/agent/internal/rootfs"
)

const (
	sudoersFile = "/etc/sudoers.d/90-hostlease"
	mailFolder  = "/var/mail"
)

// accountBackups are where the tools keep each table as it was before their
// last change. After userdel, that has the tenant's password hash.
var accountBackups = []string{"/etc/passwd-", "/etc/shadow-", "/etc/group-", "/etc/gshadow-", "/etc/subuid-", "/etc/subgid-"}

// users are those to be applied: none under a test root.
func (w *work) users() []cloudconfig.User {
	if !w.tree.Real() {
		return nil
	}
	return w.Users
}

// groupsOf lists the primary group first.
func groupsOf(u cloudconfig.User) []string {
	return append([]string{cmp.Or(u.Group, u.Name)}, u.Groups...)
}

func (w *work) checkUsers(ctx context.Context) error {
	for _, u := range w.users() {
		if _, err := w.isNew(ctx, u); err != nil {
			return err
		}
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

func (w *work) isNew(ctx context.Context, u cloudconfig.User) (bool, error) {
	existing, err := accounts.Find(ctx, w.tree, accounts.User, u.Name)
	if existing != nil && len(u.OnlyIfNew) > 0 {
		return false, fmt.Errorf("%s: user %q exists, and its account is never changed; give it only sudo and ssh_authorized_keys, or use another name",
			strings.Join(u.OnlyIfNew, ", "), u.Name)
	}
	return existing == nil, err
}

func (w *work) addUsers(ctx context.Context) error {
	for _, u := range w.users() {
		isNew, err := w.isNew(ctx, u)
		if err != nil {
			return err
		}
		if !isNew {
			continue
		}
		if err := w.addUser(ctx, u); err != nil {
			return fmt.Errorf("%s: %w", u.Key, err)
		}
	}
	return nil
}

func (w *work) addUser(ctx context.Context, u cloudconfig.User) error {
	for _, path := range accountBackups {
		name, err := w.tree.Resolve(path)
		if err == nil {
			err = w.record.File(name)
		}
		if err != nil {
			return err
		}
	}
	namesake, err := accounts.Find(ctx, w.tree, accounts.Group, u.Name)
	if err != nil {
		return err
	} else if namesake != nil {
		w.record.OldGroup(u.Name, namesake.ID)
	}
	for _, group := range groupsOf(u) {
		if err := w.addGroup(ctx, group); err != nil {
			return err
		}
	}
	u.Group, u.Home = groupsOf(u)[0], cmp.Or(u.Home, "/home/"+u.Name)
	home, err := w.tree.Resolve(u.Home)
	if err != nil {
		return err
	}
	if err := w.record.Home(home); err != nil {
		return err
	}
	// Some distributions' useradd makes a mailbox.
	if mailbox, err := w.tree.Resolve(mailFolder + "/" + u.Name); err == nil && w.tree.Has(mailFolder) && !w.tree.Has(mailbox.Path()) {
		if err := w.record.File(mailbox); err != nil {
			return err
		}
	}
	w.record.NewUser(u.Name) // last, so that its processes end before its files go
	if err := w.record.Save(); err != nil {
		return err
	}
	if err := w.tree.MakeFolders(home.Parent(), ofRoot(0o755)); err != nil {
		return err
	}
	return accounts.AddUser(ctx, u.NewUser)
}

func (w *work) addGroup(ctx context.Context, name string) error {
	if existing, err := accounts.Find(ctx, w.tree, accounts.Group, name); err != nil || existing != nil {
		return err
	}
	w.record.NewGroup(name)
	if err := w.record.Save(); err != nil {
		return err
	}
	return accounts.AddGroup(ctx, name, nil)
}

// grantAccess comes after write_files, and adds to what that wrote.
func (w *work) grantAccess(ctx context.Context) error {
	var files []file
	for _, u := range w.users() {
		if len(u.Sudo) > 0 {
			name, err := w.tree.Resolve(sudoersFile)
			if err != nil {
				return fmt.Errorf("%s.sudo: %w", u.Key, err)
			}
			files = append(files, file{u.Key + ".sudo", name, []byte(sudoRules(u)), true, ofRoot(0o440), ofRoot(0o750)})
		}
		if len(u.AuthorizedKeys) > 0 {
			keys, err := w.authorizedKeys(ctx, u)
			if err != nil {
				return fmt.Errorf("%s.ssh_authorized_keys: %w", u.Key, err)
			}
			files = append(files, keys)
		}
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

func (w *work) authorizedKeys(ctx context.Context, u cloudconfig.User) (file, error) {
	account, err := accounts.Find(ctx, w.tree, accounts.User, u.Name)
	if err != nil {
		return file{}, err
	}
	if account == nil || !w.tree.Has(account.Home) {
		return file{}, fmt.Errorf("user %q has no home; make one in hooks.provision", u.Name)
	}
	home, err := w.tree.Resolve(account.Home)
	if err != nil {
		return file{}, err
	}
	// The user owns these, and a link would have root hand over any file.
	name := rootfs.Name(filepath.Join(string(home), ".ssh/authorized_keys"))
	if resolved, err := w.tree.Resolve(name.Path()); err != nil || resolved != name {
		return file{}, fmt.Errorf("%s or its folder is a link, or cannot be reached; make it a regular file", name.Path())
	}
	keys := strings.Join(u.AuthorizedKeys, "\n") + "\n"
	if old, _ := w.tree.ReadFile(string(name)); len(old) > 0 && old[len(old)-1] != '\n' {
		keys = "\n" + keys
	}
	owned := func(mode fs.FileMode) rootfs.Attributes {
		return rootfs.Attributes{Mode: &mode, UID: account.ID, GID: account.Group}
	}
	return file{u.Key + ".ssh_authorized_keys", name, []byte(keys), true, owned(0o600), owned(0o700)}, nil
}
