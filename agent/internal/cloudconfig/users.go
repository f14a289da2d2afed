package cloudconfig

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hostlease/hostlease/agent/internal/accounts"
)

// User is an entry of users.
type User struct {
	// Key names the entry in errors.
	Key string
	accounts.NewUser
	Sudo, AuthorizedKeys []string
	// OnlyIfNew lists the keys that were given and change the account itself.
	OnlyIfNew []string
}

var (
	namePattern  = regexp.MustCompile(`^[A-Za-z_][\w.-]{0,31}$`)
	fieldPattern = regexp.MustCompile(`^[^:]*$`)
)

const (
	aName  = "a name of at most 32 letters, digits and _.- that starts with a letter or _"
	aField = "free of colons"
)

func readUsers(v value) []User {
	seen := map[string]bool{}
	return each(v, func(v value) User {
		u := readUser(v)
		if u.Name != "" && seen[u.Name] {
			v.fail("repeats an earlier user's name; merge the two")
		}
		seen[u.Name] = true
		return u
	})
}

func readUser(v value) User {
	u := User{Key: v.key, NewUser: accounts.NewUser{Locked: true}}
	ifNew := func(set func(value) bool) func(value) {
		return func(v value) {
			if !v.null() && set(v) {
				u.OnlyIfNew = append(u.OnlyIfNew, v.key)
			}
		}
	}
	field := func(to *string, read func(value) string) func(value) {
		return ifNew(func(v value) bool { *to = read(v); return *to != "" })
	}
	plain := func(v value) string { return v.matching(fieldPattern, aField) }
	location := func(v value) string {
		name := v.path()
		if !fieldPattern.MatchString(name) {
			v.fail("must be %s", aField)
		}
		return name
	}
	problems := len(v.reader.problems)
	v.fields(fields{
		"name":                func(v value) { u.Name = v.name() },
		"passwd":              field(&u.PasswordHash, plain),
		"gecos":               field(&u.Comment, plain),
		"homedir":             field(&u.Home, location),
		"shell":               field(&u.Shell, location),
		"primary_group":       field(&u.Group, value.name),
		"groups":              ifNew(func(v value) bool { u.Groups = readGroups(v); return len(u.Groups) > 0 }),
		"inactive":            ifNew(func(v value) bool { u.Expired = v.flag(); return u.Expired }),
		"lock_passwd":         ifNew(func(v value) bool { u.Locked = v.flag(); return u.Locked }),
		"sudo":                func(v value) { u.Sudo = readSudo(v) },
		"ssh_authorized_keys": func(v value) { u.AuthorizedKeys = v.lines() },
	})
	if u.Name == "" && len(v.reader.problems) == problems {
		v.fail("has no name; add one")
	}
	return u
}

func (v value) name() string { return v.matching(namePattern, aName) }

// lines reads one line or a list of them, and drops those that are empty.
func (v value) lines() []string {
	var lines []string
	if v.isList() {
		lines = each(v, value.line)
	} else {
		lines = []string{v.line()}
	}
	return slices.DeleteFunc(lines, func(line string) bool { return line == "" })
}

func readGroups(v value) []string {
	groups := strings.Fields(strings.ReplaceAll(strings.Join(v.lines(), " "), ",", " "))
	if slices.ContainsFunc(groups, func(name string) bool { return !namePattern.MatchString(name) }) {
		v.fail("must list groups, each %s", aName)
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
