package apply

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/accounts"
	"github.com/hostlease/hostlease/agent/internal/bootstrap/cloudconfig"
	"github.com/hostlease/hostlease/agent/internal/rootfs"
)

const mailFolder = "/var/mail"

// accountBackups are where the tools keep each table as it was before their
// last change. After userdel, that has the tenant's password hash.
var accountBackups = []string{"/etc/passwd-", "/etc/shadow-", "/etc/group-", "/etc/gshadow-", "/etc/subuid-", "/etc/subgid-"}

// groupsOf lists those that a new user is in.
func groupsOf(u cloudconfig.User) []string {
	if u.Group == "" && u.NoOwnGroup {
		return u.Groups
	}
	return append([]string{cmp.Or(u.Group, u.Name)}, u.Groups...)
}

func (w *work) noteAccountBackups() error {
	for _, path := range accountBackups {
		name, err := w.tree.Resolve(path)
		if err == nil {
			err = w.record.File(name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *work) addGroups(ctx context.Context) error {
	for _, g := range w.Groups {
		err := w.addGroup(ctx, g.Name)
		for _, member := range g.Members {
			if err == nil {
				err = w.addMember(ctx, g.Name, member)
			}
		}
		if err != nil {
			return fmt.Errorf("groups: %w", err)
		}
	}
	return nil
}

func (w *work) addGroup(ctx context.Context, name string) error {
	if existing, err := accounts.Find(ctx, w.tree, accounts.Group, name); err != nil || existing != nil {
		return err
	}
	if err := w.noteAccountBackups(); err != nil {
		return err
	}
	w.record.NewGroup(name)
	if err := w.record.Save(); err != nil {
		return err
	}
	return accounts.AddGroup(ctx, name, nil)
}

func (w *work) addMember(ctx context.Context, name, member string) error {
	user, err := accounts.Find(ctx, w.tree, accounts.User, member)
	if user == nil {
		// As in cloud-init, which makes the groups first.
		fmt.Fprintf(os.Stderr, "cloud-config: groups: %s does not get %s, who is no user yet; list the group under that user\n", name, member)
		return err
	}
	if group, err := accounts.Find(ctx, w.tree, accounts.Group, name); group == nil || slices.Contains(group.Members, member) {
		return err
	}
	if err := w.noteAccountBackups(); err != nil {
		return err
	}
	w.record.NewMember(name, member)
	if err := w.record.Save(); err != nil {
		return err
	}
	return accounts.AddMember(ctx, name, member)
}

// ownsEarlyFile reports whether write_files needs the user, its home, or one of its groups.
func (w *work) ownsEarlyFile(u cloudconfig.User) bool {
	return slices.ContainsFunc(w.Files, func(f cloudconfig.File) bool {
		return !f.Defer && (f.User == u.Name || rootfs.Within(f.Path, cmp.Or(u.Home, "/home/"+u.Name)) || slices.Contains(groupsOf(u), f.Group))
	})
}

// setUpUsers takes those that own a file, or the others. A home may be on a disk that is mounted in between.
func (w *work) setUpUsers(ctx context.Context, early bool) error {
	for _, u := range w.Users {
		if w.ownsEarlyFile(u) != early {
			continue
		}
		existing, err := accounts.Find(ctx, w.tree, accounts.User, u.Name)
		if err == nil && existing == nil {
			err = w.addUser(ctx, u)
		} else if err == nil {
			err = w.changeUser(ctx, u)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", u.Key, err)
		}
	}
	return nil
}

// changeUser locks the operator's password only if the data says so.
func (w *work) changeUser(ctx context.Context, u cloudconfig.User) error {
	lock, newPassword := u.Lock != nil && *u.Lock, u.Password != accounts.Password{}
	if !lock && !newPassword {
		return nil
	}
	old, err := accounts.ReadShadow(w.tree, u.Name)
	if old == nil {
		return cmp.Or(err, fmt.Errorf("the password of %s is not kept on the host; change it in its directory", u.Name))
	}
	if err := w.noteAccountBackups(); err != nil {
		return err
	}
	w.record.Password(u.Name, *old, !newPassword)
	if err := w.record.Save(); err != nil {
		return err
	}
	return setPassword(ctx, u.Name, u.Password, lock || u.Lock == nil)
}

func setPassword(ctx context.Context, user string, p accounts.Password, lock bool) error {
	if err := accounts.SetPassword(ctx, user, p); err != nil || !lock {
		return err
	}
	return accounts.Lock(ctx, user)
}

func (w *work) addUser(ctx context.Context, u cloudconfig.User) error {
	if err := w.noteAccountBackups(); err != nil {
		return err
	}
	namesake, err := accounts.Find(ctx, w.tree, accounts.Group, u.Name)
	if err != nil {
		return err
	} else if namesake != nil {
		w.record.OldGroup(u.Name, namesake.ID)
	}
	switch {
	case u.Group != "", u.NoOwnGroup:
	case namesake != nil, slices.Contains(u.Groups, u.Name):
		u.Group = u.Name
	default:
		w.record.NewGroup(u.Name) // useradd makes it, with the user's number
	}
	for _, group := range append(slices.Clone(u.Groups), u.Group) {
		if group != "" && !u.NoNewGroups {
			if err := w.addGroup(ctx, group); err != nil {
				return err
			}
		}
	}
	u.Home = cmp.Or(u.Home, "/home/"+u.Name)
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
	if err := accounts.AddUser(ctx, u.NewUser); err != nil {
		return err
	}
	if u.Password == (accounts.Password{}) {
		u.Password.Hash = u.PasswordHash
	}
	return setPassword(ctx, u.Name, u.Password, u.Lock == nil || *u.Lock)
}
