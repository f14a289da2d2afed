package cloudconfig

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/accounts"
)

// User is an entry of users.
type User struct {
	// Key names the entry in errors.
	Key string
	// NewUser counts only if the host lacks the user, as in cloud-init.
	accounts.NewUser
	NoNewGroups bool
	// Password is set on any user. Lock is nil if it is not given.
	Password                   accounts.Password
	Lock                       *bool
	Sudo, Doas, AuthorizedKeys []string
}

// Group is an entry of groups.
type Group struct {
	Name    string
	Members []string
}

var (
	namePattern  = regexp.MustCompile(`^[A-Za-z_][\w.-]{0,31}$`)
	fieldPattern = regexp.MustCompile(`^[^:]*$`)
	datePattern  = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)?$`)
	daysPattern  = regexp.MustCompile(`^(-1|\d{1,5})$`)
)

const (
	aName  = "a name of at most 32 letters, digits and _.- that starts with a letter or _"
	aField = "free of colons"
	// imagesUser is the one that an image brings. A running host has none.
	imagesUser = "default"
)

// access gathers the keys whose meaning depends on each other.
type access struct {
	users       []User
	defaultUser *User
	keys        []string
	// disableRoot is set if it is true.
	disableRoot *value
}

func (a *access) fields(c *Config) fields {
	readKeys := func(v value) { a.keys = append(a.keys, v.authorizedKeys()...) }
	return fields{
		"users":  func(v value) { a.users = readUsers(v) },
		"groups": func(v value) { c.Groups = readGroups(v) },
		"user": func(v value) {
			if !v.empty() && v.isMapping() {
				a.defaultUser = new(readUser(v, ""))
			} else if !v.empty() {
				a.defaultUser = &User{Key: v.key, NewUser: accounts.NewUser{Name: v.name()}}
			}
		},
		"ssh_authorized_keys": readKeys, "ssh-authorized-keys": readKeys,
		"disable_root": func(v value) {
			if v.flag() {
				a.disableRoot = &v
			}
		},
	}
}

// grant gives the top-level keys to the default user, or else to root.
func (a *access) grant(c *Config) {
	switch c.Users = a.users; {
	case a.defaultUser != nil:
		i := slices.IndexFunc(c.Users, func(u User) bool { return u.Name == a.defaultUser.Name })
		if i < 0 {
			i, c.Users = len(c.Users), append(c.Users, *a.defaultUser)
		}
		c.Users[i].AuthorizedKeys = append(c.Users[i].AuthorizedKeys, a.keys...)
	case a.disableRoot != nil && len(a.keys) > 0:
		a.disableRoot.fail("leaves ssh_authorized_keys with no user, since only an image has a default one; name one with 'user: NAME'")
	default:
		c.RootKeys = a.keys
	}
}

func readUsers(v value) (users []User) {
	seen := map[string]bool{imagesUser: true}
	add := func(at value, u User) {
		if !seen[u.Name] {
			users, seen[u.Name] = append(users, u), u.Name != ""
		} else if u.Name != imagesUser {
			at.fail("repeats an earlier user's name; merge the two")
		}
	}
	for key, v := range v.pairsIfMapping() {
		switch {
		case v.isMapping():
			add(v, readUser(v, key.name()))
		case key.node.Value == "name":
			key.fail("needs a dash before it, since users is a list")
		case v.flag():
			add(v, User{Key: v.key, NewUser: accounts.NewUser{Name: key.name()}})
		}
	}
	if v.isMapping() {
		return users
	}
	for _, entry := range oneOrEach(v, func(v value) value { return v }) {
		if entry.isMapping() {
			add(entry, readUser(entry, ""))
			continue
		}
		for _, name := range entry.names() {
			add(entry, User{Key: entry.key, NewUser: accounts.NewUser{Name: name}})
		}
	}
	return users
}

func readUser(v value, name string) User {
	u := User{Key: v.key, NewUser: accounts.NewUser{Name: name}}
	text := func(to *string, read func(value) string) func(value) {
		return func(v value) {
			if !v.null() && v.line() != "" {
				*to = read(v)
			}
		}
	}
	flag := func(to *bool) func(value) { return func(v value) { *to = v.flag() } }
	plain := func(v value) string { return v.matching(fieldPattern, aField) }
	location := func(v value) string {
		name := v.path()
		if !fieldPattern.MatchString(name) {
			v.fail("must be %s", aField)
		}
		return name
	}
	problems := len(v.reader.problems)
	v.hyphenatedFields(fields{
		"name":              func(v value) { u.Name = v.name() },
		"gecos":             text(&u.Comment, plain),
		"homedir":           text(&u.Home, location),
		"shell":             text(&u.Shell, location),
		"primary_group":     text(&u.Group, value.name),
		"selinux_user":      text(&u.SELinuxUser, value.name),
		"expiredate":        text(&u.Expires, func(v value) string { return v.matching(datePattern, "a date, such as 2030-01-31") }),
		"uid":               text(&u.ID, readUID),
		"passwd":            text(&u.PasswordHash, plain),
		"hashed_passwd":     text(&u.Password.Hash, plain),
		"plain_text_passwd": text(&u.Password.Plain, value.line),
		"lock_passwd":       func(v value) { u.Lock = v.optionalFlag() },
		"system":            flag(&u.System),
		"no_create_home":    flag(&u.NoHome),
		"no_user_group":     flag(&u.NoOwnGroup),
		"no_log_init":       func(v value) { v.flag() }, // always so, since lastlog would outlast the user
		"create_groups":     func(v value) { u.NoNewGroups = !v.null() && !v.flag() },
		"groups":            func(v value) { u.Groups = v.names() },
		"inactive":          func(v value) { readInactive(v, &u.NewUser) },
		"sudo":              func(v value) { u.Sudo = readSudo(v) },
		"doas":              func(v value) { u.Doas = v.lines() },

		"ssh_authorized_keys": func(v value) { u.AuthorizedKeys = v.authorizedKeys() },
		"ssh_import_id":       unless(remedies["ssh_import_id"]),
		"ssh_redirect_user":   unless("it points to an image's default user; remove it"),
		"snapuser":            unless("run 'snap create-user' in runcmd"),
	})
	if u.Name == "" && len(v.reader.problems) == problems {
		v.fail("has no name; add one")
	}
	return u
}

func readUID(v value) string {
	id, err := strconv.ParseUint(v.line(), 10, 31)
	if err != nil || id == 0 {
		v.fail("must be a number above 0")
	}
	return strconv.FormatUint(id, 10)
}

// readInactive takes cloud-init's days, and the true of Cluster API's kubeadm provider.
func readInactive(v value, u *accounts.NewUser) {
	if daysPattern.MatchString(v.node.Value) {
		u.InactiveDays = v.line()
	} else if v.flag() {
		u.Expires = "1970-01-02" // day 0 may mean never
	}
}

func (v value) name() string { return v.matching(namePattern, aName) }

// lines reads one line or a list of them, and drops those that are empty.
func (v value) lines() []string {
	return slices.DeleteFunc(oneOrEach(v, value.line), func(line string) bool { return line == "" })
}

// authorizedKeys also takes a file's worth of them in one text.
func (v value) authorizedKeys() (keys []string) {
	for _, text := range oneOrEach(v, value.text) {
		for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
			if line = strings.TrimSpace(line); strings.HasSuffix(line, ".pub") && !strings.Contains(line, " ") || strings.Contains(line, "PRIVATE KEY-----") {
				v.fail("must be the text of a public key, such as 'ssh-ed25519 AAAA…'")
			} else if line != "" {
				keys = append(keys, line)
			}
		}
	}
	return keys
}

// names reads a list, names with commas, or a mapping's keys.
func (v value) names() []string {
	var lines []string
	for key := range v.pairsIfMapping() {
		lines = append(lines, key.line())
	}
	if !v.isMapping() {
		lines = v.lines()
	}
	names := strings.Fields(strings.ReplaceAll(strings.Join(lines, " "), ",", " "))
	if slices.ContainsFunc(names, func(name string) bool { return !namePattern.MatchString(name) }) {
		v.fail("must list names, each %s", aName)
	}
	return names
}

func readGroups(v value) (groups []Group) {
	for _, entry := range oneOrEach(v, func(v value) value { return v }) {
		for key, members := range entry.pairsIfMapping() {
			groups = append(groups, Group{key.name(), members.names()})
		}
		if !entry.isMapping() {
			for _, name := range entry.names() {
				groups = append(groups, Group{Name: name})
			}
		}
	}
	return groups
}

func readSudo(v value) []string {
	if v.node.ShortTag() != "!!bool" {
		return v.lines()
	}
	if v.flag() {
		v.fail("must be false or a rule, such as 'ALL=(ALL) NOPASSWD:ALL'")
	}
	return nil
}
