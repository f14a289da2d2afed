package accounts

import (
	"cmp"
	"context"
	"strings"

	"github.com/hostlease/hostlease/agent/internal/rootfs"
)

// Password is one that is to be set. The zero value sets none.
type Password struct{ Hash, Plain string }

// Shadow is a user's password as the host stores it.
type Shadow struct {
	Hash string `json:"hash"`
	// Changed is the day of its last change.
	Changed string `json:"changed,omitempty"`
}

// Locked is the same password, barred.
func (s Shadow) Locked() Shadow {
	s.Hash = "!" + strings.TrimPrefix(s.Hash, "!")
	return s
}

// ReadShadow returns nil for a user whose password is not kept on the host.
func ReadShadow(tree rootfs.FS, user string) (*Shadow, error) {
	table, err := tree.Read("/etc/shadow")
	for line := range strings.Lines(string(table)) {
		if fields := strings.Split(line, ":"); len(fields) > 3 && fields[0] == user {
			return &Shadow{fields[1], fields[2]}, nil
		}
	}
	return nil, err
}

// SetPassword puts it on no command line, which anyone can read.
func SetPassword(ctx context.Context, user string, p Password) error {
	if p.Hash != "" {
		return run(ctx, user+":"+p.Hash+"\n", "chpasswd", "--encrypted")
	} else if p.Plain != "" {
		return run(ctx, user+":"+p.Plain+"\n", "chpasswd")
	}
	return nil
}

// Lock bars login by password.
func Lock(ctx context.Context, user string) error {
	return run(ctx, "", "usermod", "--lock", "--", user)
}

// RestoreShadow puts back a user's password, and its age.
func RestoreShadow(ctx context.Context, user string, s Shadow) error {
	if err := run(ctx, user+":"+s.Hash+"\n", "chpasswd", "--encrypted"); err != nil {
		return err
	}
	return run(ctx, "", "chage", "--lastday="+cmp.Or(s.Changed, "-1"), "--", user)
}
