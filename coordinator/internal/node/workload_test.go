package node

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestKubeconfigMustStandAlone(t *testing.T) {
	const head = "current-context: c\ncontexts: [{name: c, context: {cluster: c, user: u}}]\nclusters: [{name: c, cluster: {server: 'https://127.0.0.1:1'}}]\n"
	for user, want := range map[string]string{
		"{token: secret}":             "",
		"{exec: {command: anything}}": "a program or a file",
		"{tokenFile: /a/file}":        "a program or a file",
		"secret":                      "cannot be parsed",
	} {
		var got string
		if _, err := restConfig([]byte(head + "users: [{name: u, user: " + user + "}]")); err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) || (got == "") != (want == "") || strings.Contains(got, "secret") {
			t.Errorf("%s: got %q, want %q", user, got, want)
		}
	}
}

func TestKubeconfigCannotNameAFileAsItsCA(t *testing.T) {
	file := filepath.Join(t.TempDir(), "ca")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := restConfig([]byte("current-context: c\ncontexts: [{name: c, context: {cluster: c}}]\nclusters: [{name: c, cluster: {server: 'https://127.0.0.1:1', certificate-authority: " + file + "}}]"))
	if err == nil || !strings.Contains(err.Error(), "certificate-authority-data") {
		t.Errorf("got %v", err)
	}
}
