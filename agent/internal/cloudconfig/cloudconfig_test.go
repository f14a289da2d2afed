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

	"github.com/hostlease/hostlease/agent/internal/accounts"
)

const header = "## template: jinja\n#cloud-config\n"

var vars = Variables{Host: "worker-0", ProviderID: "hostlease://worker-0/b", Addresses: []string{"192.0.2.7"}}

func parse(t *testing.T, text string) *Config {
	t.Helper()
	c, err := Parse([]byte(text), vars)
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
			"kubeadm join --config /run/kubeadm/kubeadm-join-config.yaml  && echo success > " + Sentinel,
		},
		Files: []File{
			{Key: "write_files[0]", Path: "/etc/motd", Content: []byte("hello\n"), User: "root", Group: "root", Mode: new(fs.FileMode(0o640))},
			{Key: "write_files[1]", Path: "/run/kubeadm/kubeadm-join-config.yaml", Content: []byte("---\nname: 'worker-0'\n"), Append: true},
		},
		Users: []User{{
			Key: "users[0]",
			NewUser: accounts.NewUser{
				Name: "ops", Comment: "On call", Home: "/srv/ops", Shell: "/bin/bash", Group: "staff",
				Groups: []string{"adm", "docker"}, PasswordHash: "$6$salt$hash", Expired: true,
			},
			Sudo: []string{"ALL=(ALL) NOPASSWD:ALL"}, AuthorizedKeys: []string{"ssh-ed25519 AAAA ops@example"},
			OnlyIfNew: strings.Fields("users[0].passwd users[0].gecos users[0].groups users[0].homedir users[0].inactive users[0].shell users[0].primary_group"),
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

func TestTemplates(t *testing.T) {
	for text, want := range map[string]string{
		"{{ ds.meta_data.local_hostname }}.{{local_hostname}}":         "worker-0.worker-0",
		`{{ v1.local_hostname }} {{ ds.meta_data["local-hostname"] }}`: "worker-0 worker-0",
		"{{ ds.meta_data.provider_id }}":                               "hostlease://worker-0/b",
		"{{ ds.meta_data.local_ipv4 }}":                                "192.0.2.7",
		"a {% raw %}{{ .Id }} ${#b}{% endraw %} {{ '{{' }}":            "a {{ .Id }} ${#b} {{",
	} {
		if got := parse(t, header+"runcmd:\n- "+text).RunCmd[0]; got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
	if got := parse(t, "#cloud-config\nruncmd: ['{{ a }}']").RunCmd[0]; got != "{{ a }}" {
		t.Errorf("data that is no template gave %q", got)
	}
}

func TestRefusalsNameTheKeyAndNoSecret(t *testing.T) {
	file := func(rest string) string { return "write_files:\n- path: /a\n  " + rest }
	for _, tc := range []struct{ body, want string }{
		{"disk_setup: {/dev/sda: {layout: true}}", "disk_setup (line 3) is not supported"},
		{"fs_setup: [{label: s3cret}]\nmounts: [[a, b]]", "command. mounts (line 4)"},
		{"packages: []", "packages (line 3) is not supported; remove it, or use one of bootcmd, ntp, runcmd, users, write_files"},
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
		{"users: [default]", "users[0] (line 3) must be a mapping"},
		{"users: [{name: --system}]", "users[0].name"},
		{"users: [{name: a}, {name: a}]", "users[1] (line 3) repeats"},
		{"users: [{name: a, plain_text_passwd: s3cret}]", "users[0].plain_text_passwd"},
		{`users: [{name: a, passwd: "s3cret\nroot:x"}]`, "users[0].passwd (line 3) must be one line"},
		{"users: [{name: a, homedir: '/s3cret:b'}]", "users[0].homedir (line 3) must be free of colons"},
		{"users: [{name: a, sudo: true}]", "users[0].sudo"},
		{"users: [{name: a, groups: 'b, -c'}]", "users[0].groups"},
		{"ntp: {ntp_client: chrony}", "ntp.ntp_client"},
		{"ntp: {servers: [a b]}", "ntp.servers[0]"},
		{"runcmd:\n- s3cret {{ ds.meta_data.region }}", "line 4: the jinja variable ds.meta_data.region"},
		{"runcmd:\n- {{ local_hostname | replace('s3cret', '') }}", "{{ local_hostname | replace ... }}"},
		{"runcmd:\n- {{ ds.meta_data.local_ipv6 }}", "no address for the jinja variable ds.meta_data.local_ipv6"},
		{"{% if s3cret %}", "{% if %}"},
		{"runcmd:\n- echo ${#s3cret}", "starts with {#"},
	} {
		_, err := Parse([]byte(header+tc.body), vars)
		if err == nil || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%.80q: got %v, want %q and no secret", tc.body, err, tc.want)
		}
	}
	if _, err := Parse([]byte("#cloud-config-archive\n"), vars); err == nil {
		t.Error("another format's header passed")
	}
}

func TestWritesSentinel(t *testing.T) {
	for body, want := range map[string]bool{
		"runcmd: [kubeadm join]":                                                     false,
		"runcmd: [[touch, " + Sentinel + "]]":                                        true,
		`write_files: [{path: /a, content: "#!/bin/sh\ntouch ` + Sentinel + `"}]`:    true,
		`write_files: [{path: /a, content: "ConditionPathExists=` + Sentinel + `"}]`: false,
	} {
		if got := parse(t, header+body).WritesSentinel(); got != want {
			t.Errorf("%s: got %t", body, got)
		}
	}
}
