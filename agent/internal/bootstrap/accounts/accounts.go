// Package accounts looks up users and groups, and makes and removes them with
// the host's own tools.
package accounts

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/hostlease/hostlease/agent/internal/clock"
	"github.com/hostlease/hostlease/agent/internal/rootfs"
	"github.com/hostlease/hostlease/agent/internal/system/proc"
)

// Kind is the name of a database, as getent knows it.
type Kind string

// The kinds.
const (
	User  Kind = "passwd"
	Group Kind = "group"
)

// Entry is a user or a group. Only a user has a Group and a Home, and only a group has Members.
type Entry struct {
	ID, Group int
	Home      string
	Members   []string
}

// NewUser is a user to be made. Its groups must exist. Without a Group it gets one of its own name.
type NewUser struct {
	Name, Comment, Home, Shell string
	Group                      string
	Groups                     []string
	PasswordHash               string
	// These are as useradd takes them.
	ID, Expires, InactiveDays, SELinuxUser string
	System, NoHome, NoOwnGroup             bool
}

// Find returns nil if there is no such entry. It looks in the tree's own file,
// and then asks the machine, whose accounts may be in a directory.
func Find(ctx context.Context, tree rootfs.FS, kind Kind, name string) (*Entry, error) {
	table, err := tree.Read("/etc/" + string(kind))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if entry := search(table, name); entry != nil {
		return entry, nil
	}
	const notFound = 2
	table, err = exec.CommandContext(ctx, "getent", "--", string(kind), name).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == notFound || errors.Is(err, exec.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("getent %s %s: %w", kind, name, err)
	}
	return search(table, name), nil
}

func search(table []byte, name string) *Entry {
	for line := range strings.SplitSeq(string(table), "\n") {
		fields := strings.Split(line, ":")
		if len(fields) < 4 || fields[0] != name {
			continue
		}
		id, err := strconv.Atoi(fields[2])
		entry := Entry{ID: id}
		if err == nil && len(fields) > 5 {
			entry.Home = fields[5]
			entry.Group, err = strconv.Atoi(fields[3])
		} else {
			entry.Members = strings.Split(fields[3], ",")
		}
		if err == nil {
			return &entry
		}
	}
	return nil
}

// AddUser makes a user of this machine, with no password, and its home unless that exists.
func AddUser(ctx context.Context, u NewUser) error {
	args := []string{"--no-log-init", "--home-dir=" + u.Home, "--comment=" + u.Comment}
	for option, value := range map[string]string{
		"gid": u.Group, "groups": strings.Join(u.Groups, ","), "shell": u.Shell, "uid": u.ID,
		"expiredate": u.Expires, "inactive": u.InactiveDays, "selinux-user": u.SELinuxUser,
	} {
		if value != "" {
			args = append(args, "--"+option+"="+value)
		}
	}
	homeless := u.NoHome || u.System
	for option, set := range map[string]bool{
		"system": u.System, "no-create-home": homeless, "create-home": !homeless,
		"no-user-group": u.NoOwnGroup, "user-group": !u.NoOwnGroup && u.Group == "",
	} {
		if set {
			args = append(args, "--"+option)
		}
	}
	return run(ctx, "", "useradd", append(args, "--", u.Name)...)
}

// AddMember puts a user in a group of this machine.
func AddMember(ctx context.Context, group, user string) error {
	return run(ctx, "", "gpasswd", "--add="+user, "--", group)
}

// RemoveMember takes it out again.
func RemoveMember(ctx context.Context, group, user string) error {
	return run(ctx, "", "gpasswd", "--delete="+user, "--", group)
}

// RemoveUser ends a user's processes and removes the user, but no file. It may
// take a group of the same name along.
func RemoveUser(ctx context.Context, name string, id int) error {
	if err := killProcessesOf(ctx, id); err != nil {
		return fmt.Errorf("end the processes of user %s: %w", name, err)
	}
	return run(ctx, "", "userdel", "--", name)
}

// killProcessesOf ends a user's logins and daemons. It spares containers,
// where the same number is somebody else.
func killProcessesOf(ctx context.Context, uid int) error {
	if uid == 0 {
		return errors.New("it has become another name for root; remove it by hand")
	}
	if _, err := os.Readlink("/proc/self/ns/pid"); err != nil {
		return err // every process would look like a container's
	}
	// They are not our children, so no event tells of their end.
	return clock.Poll(ctx, 10*time.Second, 10*time.Millisecond, func() error {
		all, err := proc.All()
		for _, p := range all {
			if p.RunsAs(uid) && p.Shares("pid") {
				p.Signal(syscall.SIGKILL)
				err = errors.New("they outlived SIGKILL; look for a hung mount, or reboot the host")
			}
		}
		return err
	})
}

// AddGroup makes a group of this machine. Without an id, the host picks one.
func AddGroup(ctx context.Context, name string, id *int) error {
	if id != nil {
		return run(ctx, "", "groupadd", "--gid="+strconv.Itoa(*id), "--", name)
	}
	return run(ctx, "", "groupadd", "--", name)
}

// RemoveGroup removes a group of this machine.
func RemoveGroup(ctx context.Context, name string) error { return run(ctx, "", "groupdel", "--", name) }

func run(ctx context.Context, input, tool string, args ...string) error {
	cmd := exec.CommandContext(ctx, tool, args...)
	cmd.Stdin = strings.NewReader(input)
	switch output, err := cmd.CombinedOutput(); {
	case errors.Is(err, exec.ErrNotFound):
		return fmt.Errorf("%w; install the package passwd or shadow-utils", err)
	case err != nil && input != "": // it may repeat the secret
		return fmt.Errorf("%s: %w", tool, err)
	case err != nil:
		return fmt.Errorf("%s: %w: %s", tool, err, bytes.TrimSpace(output))
	}
	return nil
}
