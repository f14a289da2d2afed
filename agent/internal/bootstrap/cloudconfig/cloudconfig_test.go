package cloudconfig

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/accounts"
)

const header = "#cloud-config\n\n"

func parse(t *testing.T, text string) *Config {
	t.Helper()
	c, err := Parse(Source{Text: []byte(text)})
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return c
}

func packed(content []byte) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(content) // a buffer takes all
	w.Close()
	return base64.StdEncoding.EncodeToString(out.Bytes())
}

func TestEveryKeyIsRead(t *testing.T) {
	data, err := os.ReadFile("testdata/worker.yaml")
	if err != nil {
		t.Fatal(err)
	}
	want := &Config{
		BootCmd: Commands{`echo "boot"`},
		RunCmd: Commands{
			`'echo' 'it'\''s' '$HOME' '0640' 'no'`,
			"kubeadm join --config /run/kubeadm/kubeadm-join-config.yaml  && echo success > /run/cluster-api/bootstrap-success.complete",
		},
		Files: []File{
			{Key: "write_files[0]", Path: "/etc/motd", Content: []byte("hello\n"), User: "root", Group: "root", Mode: new(fs.FileMode(0o640))},
			{Key: "write_files[1]", Path: "/run/kubeadm/kubeadm-join-config.yaml", Content: []byte("---\nname: '{{ ds.meta_data.hostname }}'\n"), Append: true},
		},
		Users: []User{{
			Key: "users[0]",
			NewUser: accounts.NewUser{
				Name: "ops", Comment: "On call", Home: "/srv/ops", Shell: "/bin/bash", Group: "staff",
				Groups: []string{"adm", "docker"}, PasswordHash: "$6$salt$hash", Expires: "1970-01-02",
			},
			Sudo: []string{"ALL=(ALL) NOPASSWD:ALL"}, AuthorizedKeys: []string{"ssh-ed25519 AAAA ops@example"},
			Lock: new(false),
		}},
		NTP: NTP{Enabled: true, Servers: []string{"time.example"}},
	}
	if diff := cmp.Diff(want, parse(t, string(data))); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func TestEmptyValuesAskForNothing(t *testing.T) {
	for _, body := range []string{
		"", "---\n", "write_files:\nruncmd:\nbootcmd: []\nusers:", "disk_setup: {}\nfs_setup:\nmounts: []",
		"ntp:\n  servers:", "ntp: {enabled: no, servers: [a]}", "runcmd:\n---\n",
	} {
		if diff := cmp.Diff(&Config{}, parse(t, header+body)); diff != "" {
			t.Errorf("%q: (-want +got)\n%s", body, diff)
		}
	}
}

func TestEncodings(t *testing.T) {
	zipped := packed([]byte("hi"))
	for encoding, content := range map[string]string{
		`""`: "hi", "text/plain": "!!binary aGk=", "b64": "aGk=", "Base64": `"aG\n k="`, "gz": "!!binary " + zipped, "gzip": "!!binary " + zipped,
		"gz+b64": zipped, "gz+base64": zipped, "gzip+b64": zipped, "gzip+base64": zipped,
	} {
		c := parse(t, header+fmt.Sprintf("write_files:\n- content: %s\n  encoding: %s\n  path: /a", content, encoding))
		if got := string(c.Files[0].Content); got != "hi" {
			t.Errorf("%s: got %q", encoding, got)
		}
	}
}

func TestPermissions(t *testing.T) {
	for text, want := range map[string]fs.FileMode{"'644'": 0o644, "0600": 0o600, "0o755": 0o755, "'0'": 0, "'4750'": fs.ModeSetuid | 0o750} {
		if got := *parse(t, header+"write_files: [{path: /a, permissions: "+text+"}]").Files[0].Mode; got != want {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
	}
}

func TestEachSpellingMeansTheSame(t *testing.T) {
	for plain, others := range map[string][]string{
		"users: [{name: a, ssh_authorized_keys: [k, l], lock_passwd: no}]": {
			"users: [default, {name: a, ssh-authorized-keys: [k, l], lock-passwd: 'false'}]", `users: {a: {ssh_authorized_keys: "k\r\nl\n", lock_passwd: off}}`,
			"users: [{<<: [{name: a, lock_passwd: no}, {name: b}], ssh_authorized_keys: [k, l]}]", "user: {name: a, lock_passwd: no}\nssh_authorized_keys: [k, l]",
		},
		"users: [{name: a}, {name: b}]":                          {"users: default, a, b", "users: [a, b]", "users: {a: true, b: {}, c: false}"},
		"users: [{name: a, inactive: '1'}]":                      {"users: [{name: a, inactive: 1}]"},
		"groups: [{a: [x, y]}, b]":                               {"groups: {a: 'x, y', b: }"},
		"packages: [a, [b, 1.10]]":                               {"packages: [{apt: [a]}, {snap: []}, [b, '1.10']]"},
		"fs_setup: [{device: a, filesystem: b, partition: any}]": {"fs_setup: [{device: a, filesystem: b}]"},
		"package_update: true":                                   {"apt_update: yes\npackage_upgrade: false"},
		"mounts: [[/dev/sdb.1, /a]]":                             {"device_aliases: {d: /dev/sdb}\nmounts: [[d.1, /a/, auto], [swap], [ephemeral0, null]]"},
		"disk_setup: {/dev/sdb: {layout: true}}":                 {"disk_setup: {sdb: {layout: [100], table_type: MBR}, sdc: {layout: false}}"},
		"": {
			"final_message: a\noutput: {all: b}\ngrowpart: {mode: auto}\nmanage_etc_hosts: false\nchpasswd: {expire: false}\napt: {}",
			"hostname: other\npreserve_hostname: true\nswap: {size: 0}\ndisable_root: true",
		},
	} {
		for _, other := range others {
			keys := cmp.FilterPath(func(p cmp.Path) bool { return p.Last().String() == ".Key" }, cmp.Ignore())
			if diff := cmp.Diff(parse(t, header+plain), parse(t, header+other), keys, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("%q is not as %q:\n%s", other, plain, diff)
			}
		}
	}
}

func TestPartsMergeAsInCloudInit(t *testing.T) {
	const appends = "list(append)+dict(no_replace,recurse_list)+str()"
	for name, tc := range map[string]struct {
		header, body, want string
		notes              int
	}{
		"a key replaces":   {"", "", "b", 1},
		"by its header":    {appends, "", "a b", 0},
		"by its own key":   {"", "merge_how: '" + appends + "'", "a b", 0},
		"in the long form": {"", "merge_how: [{name: list, settings: [prepend]}, {name: dict, settings: [recurse_array]}]", "b a", 0},
		"the first stays":  {"dict(no_replace)+list()", "", "a", 1},
	} {
		c, err := Parse(Source{Text: []byte("bootcmd: [boot]\nruncmd: [a]")}, Source{MergeType: tc.header, Text: []byte("runcmd: [b]\n" + tc.body)})
		if err != nil || strings.Join(c.RunCmd, " ") != tc.want || len(c.BootCmd) != 1 || len(c.Notes) != tc.notes {
			t.Errorf("%s: got %+v, %v", name, c, err)
		}
	}
}

func TestAnImageGetsAllButWhatCloudInitWouldSkip(t *testing.T) {
	for body, want := range map[string]string{
		"snap: {commands: [a]}\nmounts: [[sdb, none, swap]]\nruncmd: [a]\nruncmd: [b]": "",
		"write_files: [{path: a, permissions: 420, source: {uri: b}, owner: a b}]":     "",
		"runcmd: [a]\n---\n":                        "second YAML document",
		"snap: [!s3cret a]":                         "line 3 starts with !",
		"runcmd:\n- echo s3cret: b":                 "must be text",
		"runcmd: [yes]":                             "runs none of the commands",
		"runcmd:\n- echo\ts3cret":                   "line 4 has a tab",
		"runcmd: ['a']\t\n":                         "has a tab",
		"runcmd: [[test, a, =, b]]":                 "line 3",
		"a: &b c\nd: &b e":                          "line 4",
		"runcmd:\n- 'a\tb' # c\td\n- |\n  e\n  \tf": "",
		"runcmd: [true]":                            "runs none of the commands",
		"RunCmd: [s3cret]":                          "write runcmd",
		"write-files: [{path: /a}]":                 "write write_files",
		"write_files: [{content: s3cret}]":          "has no path",
		"write_files: {path: /a, content: b}":       "must be a list",
	} {
		_, err := Outline(Source{Text: []byte(header + body)})
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret")) {
			t.Errorf("%q: got %v, want %q", body, err, want)
		}
	}
}

func TestRefusalsNameTheKeyAndNoSecret(t *testing.T) {
	file := func(rest string) string { return "write_files:\n- path: /a\n  " + rest }
	for _, tc := range []struct{ body, want string }{
		{"disk_setup: {/dev/sda: {layout: [60, 60]}}", "over 100 percent"},
		{"fs_setup: [{label: s3cret}]\nmounts: [[a, b]]", "add them. mounts[0][1] (line 4)"},
		{"fs_setup: [{device: a, filesystem: btrfs, extra_opts: [/dev/s3cret]}]", "names a device"},
		{"fs_setup: [{device: a, cmd: s3cret}]", "run the command in runcmd"},
		{"mounts: [[//a/b, /c, cifs, 'user=d,password=s3cret']]", "credentials="},
		{"mounts: [[a, none, swap]]", "run mkswap"},
		{"packages: [--s3cret]", "packages[0] (line 3) must be one package"},
		{"packages: [s3cret-]", "packages[0] (line 3) must be one package"},
		{"timezone: s3cret", "timezone (line 3) is not supported; run 'timedatectl"},
		{"ssh_pwauth: false", "sshd_config.d"},
		{"Packages: [s3cret]", "write packages"},
		{`ca_certs: {trusted: "-----BEGIN CERTIFICATE-----\ns3cret-here\n-----END CERTIFICATE-----\n"}`, "PEM"},
		{"ssh_authorized_keys: [~/.ssh/s3cret.pub]", "the text of a public key"},
		{"users:\n  name: s3cret", "needs a dash"},
		{"disable_root: true\nssh_authorized_keys: [s3cret]", "'user: NAME'"},
		{"users: [&a {name: a, <<: *a}]", "users[0]"},
		{"a:\nb:\nc:\nd:\ne:\nf:\ng:", "And 2 more"},
		{"token s3cret: b", "<a key> (line 3)"},
		{"s3cret", "the document (line 3) must be a mapping"},
		{"runcmd: [a]\nruncmd: [b]", "runcmd (line 4) is given twice"},
		{"runcmd: [a]\n---\nruncmd: [b]", "second YAML document"},
		{"runcmd: s3cret", "runcmd (line 3) must be a list"},
		{"runcmd:\n- echo s3cret: b", "runcmd[0] (line 4) must be text"},
		{"runcmd:\n- !s3cret b", "runcmd[0] (line 4) starts with !"},
		{`runcmd: ["s3cret\0"]`, "runcmd[0] (line 3) holds a NUL"},
		{"bootcmd:\n- a\nruncmd:\n- \"s3cret\n", "runcmd is not valid YAML"},
		{"bootcmd:\n- a\nruncmd: [s3cret\nusers:\n", "runcmd is not valid YAML"},
		{"bootcmd:\n- a\nwrite_files:\n  - path: /a\n   content: s3cret\nruncmd:\n- a", "write_files is not valid YAML"},
		{"users:\n- passwd: *s3cret", "is no alias"},
		{file("source: {uri: s3cret}"), "write_files[0].source (line 5) is not supported"},
		{file("encoding: b64\n  content: s3cret!"), "write_files[0].content (line 6) is not valid base64"},
		{file("encoding: gzip\n  content: s3cret"), "write_files[0].content (line 6) is not valid gzip"},
		{file("encoding: gz+b64\n  content: " + packed([]byte("s3cret"))[:28]), "is not valid gzip"},
		{file("encoding: gz+b64\n  content: " + packed(make([]byte, maxBytes))), "write_files[0].content (line 6) takes the data past its limit"},
		{"runcmd: [&a [" + strings.Repeat("a,", 2000) + "]" + strings.Repeat(",*a", 2000) + "]", "past its limit"},
		{file("encoding: s3cret"), "write_files[0].encoding"},
		{file("permissions: 644"), "write_files[0].permissions"},
		{file("permissions: '0999'"), "write_files[0].permissions"},
		{file("owner: a b"), "write_files[0].owner"},
		{file("append: s3cret"), "write_files[0].append"},
		{"write_files: [{content: s3cret}]", "write_files[0] (line 3) has no path"},
		{"write_files: [{path: /a/../../b}]", "write_files[0].path"},
		{"write_files: [{path: ~/a}]", "write_files[0].path"},
		{"users: [{name: --system}]", "users[0].name"},
		{"users: [{name: a}, {name: a}]", "users[1] (line 3) repeats"},
		{"users: [{name: a, ssh_import_id: [s3cret]}]", "list the keys in ssh_authorized_keys"},
		{"users: [{name: a, uid: 0}]", "users[0].uid"},
		{`users: [{name: a, passwd: "s3cret\nroot:x"}]`, "users[0].passwd (line 3) must be one line"},
		{"users: [{name: a, homedir: '/s3cret:b'}]", "users[0].homedir (line 3) must be free of colons"},
		{"users: [{name: a, sudo: true}]", "users[0].sudo"},
		{"users: [{name: a, groups: 'b, -c'}]", "users[0].groups"},
		{"ntp: {ntp_client: s3cret}", "ntp.ntp_client"},
		{"ntp: {servers: [a b]}", "ntp.servers[0]"},
	} {
		_, err := Parse(Source{Text: []byte(header + tc.body)})
		if err == nil || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%.80q: got %v, want %q and no secret", tc.body, err, tc.want)
		}
	}
}
