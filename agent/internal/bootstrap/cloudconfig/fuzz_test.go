package cloudconfig

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
)

// secret is longer than any key or variable that an error may name.
const secret = "s3cret0123456789abcdef0123456789abcdef0123456789"

// In the body, ^ stands for a secret.
func FuzzDocument(f *testing.F) {
	worker, err := os.ReadFile("testdata/worker.yaml")
	if err != nil {
		f.Fatal(err)
	}
	for _, body := range []string{
		string(worker),
		"runcmd:\n- &a [echo, ^]\n- *a\nbootcmd: [b]\n",
		"packages: [a, [b, 1], {apt: [c]}]\ngroups: [{a: [b]}]\nssh_authorized_keys: [^]\nca_certs: {trusted: []}\n---\n",
		"disk_setup: {sdb: {layout: [[50, 82], 50]}}\nfs_setup: [{device: sdb.1, filesystem: xfs, label: a}]\nmounts: [[LABEL=a, /a, xfs, ro]]",
		"user: &a {name: a, plain_text_passwd: ^, uid: 7}\nusers: {b: {<<: *a, name: b}}\nmerge_how: 'list(append)+dict(recurse_list)'",
		"users: [{name: a, passwd: ^, homedir: /a, shell: /b, groups: 'a, b', sudo: [^], lock_passwd: no}]",
		"write_files: [{path: /a, owner: a:b, permissions: '0600', encoding: gz+b64, content: " + packed([]byte("hi")) + "}]",
		"write_files:\n- path: /a\n  content: !!binary aGk=\n  defer: !!bool yes\nmounts: !!null\n",
		"ntp: {enabled: true, servers: [^], pools: ['fd00::5']}",
		"bootcmd: [&runcmd a]\n*runcmd : [b]",
		"runcmd: !!null [a]",
		"%TAG ! ^\n---\n? ^\n: *^",
	} {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		text := header + strings.ReplaceAll(body, "^", secret)
		c, err := Parse(Source{Text: []byte(text)})
		if !strings.Contains(text, "\r") {
			windows, windowsErr := Parse(Source{Text: []byte(strings.ReplaceAll(text, "\n", "\r\n"))})
			if diff := cmp.Diff(c, windows); diff != "" {
				t.Errorf("CRLF changes the meaning (errors: %v; %v)\n%s", err, windowsErr, diff)
			}
		}
		_, outlineErr := Outline(Source{Text: []byte(text)})
		_, mergeErr := Parse(Source{Text: []byte(text)}, Source{Text: []byte(text)})
		for _, err := range []error{err, outlineErr, mergeErr} {
			if message := fmt.Sprint(err); strings.Contains(message, secret) || len(message) > 4096 || !utf8.ValidString(message) {
				t.Errorf("got the error %q, want a short one with no secret", message)
			}
		}
		if err != nil {
			return
		}
		wantSafeToApply(t, c)
		wantNothingSkipped(t, text, c)
	})
}

// wantSafeToApply checks that no value can leave its path, its line or its field.
func wantSafeToApply(t *testing.T, c *Config) {
	t.Helper()
	free := func(what, banned string, values ...string) {
		if slices.ContainsFunc(values, func(v string) bool { return strings.ContainsAny(v, banned) }) {
			t.Errorf("%s %q holds one of %q", what, values, banned)
		}
	}
	free("a command of", "\x00", slices.Concat(c.BootCmd, c.RunCmd)...)
	free("a time server of", "\x00\r\n\t #", slices.Concat(c.NTP.Servers, c.NTP.Pools)...)
	for _, f := range c.Files {
		if !path.IsAbs(f.Path) || path.Clean(f.Path) != f.Path {
			t.Errorf("%s has the path %q", f.Key, f.Path)
		}
		free("the path or owner in", "\x00\r\n", f.Path, f.User, f.Group)
	}
	for _, m := range c.Mounts {
		free("a field of fstab in", "\x00\r\n\t ", m.Source, m.Point, m.Type, m.Options, m.Dump, m.Pass)
	}
	for _, p := range c.Packages.Install {
		if free("a package of", "\x00\r\n\t ", p.Name, p.Version); strings.HasPrefix(p.Name, "-") {
			t.Errorf("the package %q is an option", p.Name)
		}
	}
	for _, u := range c.Users {
		names := append([]string{u.Name, u.Group}, u.Groups...)
		if u.Name == "" || slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "-") }) {
			t.Errorf("%s has the names %q", u.Key, names)
		}
		free("a name of", "\x00\r\n\t :,/", names...)
		free("a field of /etc/passwd in", "\x00\r\n:", u.PasswordHash, u.Password.Hash, u.Comment, u.Home, u.Shell)
		free("a line of", "\x00\r\n", slices.Concat(u.Sudo, u.Doas, u.AuthorizedKeys, c.RootKeys, []string{u.Password.Plain})...)
	}
}

// wantNothingSkipped compares the result with the YAML library's own reading.
func wantNothingSkipped(t *testing.T, text string, c *Config) {
	t.Helper()
	var plain map[string]yaml.Node
	if yaml.Unmarshal([]byte(text), &plain) != nil || plain == nil {
		return
	}
	counts := map[string]int{"bootcmd": len(c.BootCmd), "runcmd": len(c.RunCmd), "write_files": len(c.Files)}
	for key, node := range plain {
		if node.Alias != nil {
			node = *node.Alias
		}
		if count, counted := counts[key]; counted && len(node.Content) != count {
			t.Errorf("%s has %d entries, and %d were read", key, len(node.Content), counts[key])
		}
		delete(counts, key)
	}
	for key, count := range counts {
		if count > 0 {
			t.Errorf("%d entries were read for %s, which is not there", count, key)
		}
	}
}

// Whatever a file or a command holds arrives as it was, however it is packed.
func FuzzContent(f *testing.F) {
	for _, content := range []string{"", "no", "0640", "it's $HOME\r\n", "{{ local_hostname }} {% if %} {#", "\x00\xff", "a: b\n---\n- *c #é\u2028"} {
		f.Add([]byte(content))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		encoded := base64.StdEncoding.EncodeToString(content)
		forms := []string{`content: !!binary "` + encoded + `"`, `encoding: b64, content: "` + encoded + `"`, "encoding: gz+b64, content: " + packed(content)}
		word := ""
		if utf8.Valid(content) {
			quoted := strconv.QuoteToASCII(string(content)) // Go's escapes are YAML's
			forms = append(forms, "content: "+quoted)
			if !bytes.Contains(content, []byte{0}) {
				word = quoted
			}
		}
		for _, form := range forms {
			if got := parse(t, fmt.Sprintf("%swrite_files: [{path: /a, %s}]", header, form)).Files[0].Content; !bytes.Equal(got, content) {
				t.Errorf("%s gives %q, want %q", form, got, content)
			}
		}
		if word == "" {
			return
		}
		commands := parse(t, fmt.Sprintf("%sruncmd: [%s, [%[2]s]]", header, word)).RunCmd
		if got, ok := shellWord(commands[1]); commands[0] != string(content) || !ok || got != string(content) {
			t.Errorf("%q gives the commands %q", content, commands)
		}
	})
}

// shellWord reads one word as sh does, and reports whether all of it was quoted.
func shellWord(text string) (word string, ok bool) {
	for text != "" {
		var part string
		if rest, escaped := strings.CutPrefix(text, `\'`); escaped {
			part, text = "'", rest
		} else if rest, opened := strings.CutPrefix(text, "'"); !opened {
			return "", false
		} else if part, text, ok = strings.Cut(rest, "'"); !ok {
			return "", false
		}
		word += part
	}
	return word, true
}
