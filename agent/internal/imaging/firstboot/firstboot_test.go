package firstboot

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/lease"
)

const secret = "s3cret"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func read(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func request(t *testing.T, format lease.Format, userData string) Request {
	t.Helper()
	folder := t.TempDir()
	for _, name := range []string{"tls.crt", "it's $(a) key", "hook"} {
		write(t, filepath.Join(folder, name), secret+name)
	}
	c := must(config.Load(write(t, filepath.Join(folder, "agent.yaml"), "name: worker.example\nnodeIP: 192.0.2.7\nstateDir: state\nroot: "+t.TempDir()+`
etcd: {endpoints: ["https://leases.example:2379"], caFile: tls.crt, certFile: tls.crt, keyFile: "it's $(a) key"}
hooks: {deprovision: hook}`)))
	return Request{
		Config: c, Format: format, UserData: []byte(userData), Journal: []byte("journal"),
		Binding: "b1", Machine: "m", ProviderID: "hostlease://worker.example/b1", KubernetesVersion: "v1\"%i\n",
	}
}

func TestCheckNamesTheFault(t *testing.T) {
	const jinja, spec = "## template: jinja\n#cloud-config\n", `{"ignition":{"version":"3.2.0"},`
	script := func(change func(*config.Config)) Request {
		r := request(t, lease.Script, "#!/bin/sh\n")
		change(r.Config)
		return r
	}
	for want, r := range map[string]Request{
		"neither a script nor":            request(t, lease.Script, secret),
		"is not valid YAML":               request(t, lease.CloudConfig, "#cloud-config\na: b\n\tc: "+secret),
		"is no alias":                     request(t, lease.CloudConfig, jinja+"a: {{ ds.meta_data.name }}\nb: *"+secret),
		"must be a mapping":               request(t, lease.CloudConfig, "#cloud-config\n- "+secret),
		"3.7.0; use one":                  request(t, lease.Ignition, `{"ignition":{"version":"3.7.0"}}`),
		"sets /usr/local/bin/":            request(t, lease.Ignition, `{"ignition":{"version": "3.6.0"},"storage":{"files":[{"path":"`+programPath+`"}]}}`),
		"spec version 2.3.0":              request(t, lease.Ignition, `{"ignition":{"version":"2.3.0"}}`),
		"at $.storage.files.0.path":       request(t, lease.Ignition, spec+`"storage":{"files":[{"path":"`+secret+`"}]}}`),
		"sets /etc/hostname":              request(t, lease.Ignition, spec+`"storage":{"files":[{"path":"/etc/hostname"}]}}`),
		"sets " + unitPath:                request(t, lease.Ignition, spec+`"systemd":{"units":[{"name":"`+unitName+`","mask":true}]}}`),
		`format "other"`:                  request(t, "other", "#!"+secret),
		"cannot be a hostname":            script(func(c *config.Config) { c.Name = strings.Repeat("a", 65) }),
		"in etcd.caFile":                  script(func(c *config.Config) { c.Etcd.CAFile = "" }),
		"etcd.keyFile cannot be":          script(func(c *config.Config) { c.Etcd.KeyFile += ".gone" }),
		"fence's passwordFile cannot":     script(func(c *config.Config) { c.Fence = []config.Fenced{{PasswordFile: t.TempDir()}} }),
		"leases.example is in /etc/hosts": script(func(c *config.Config) { write(t, c.Root+"/etc/hosts", "192.0.2.1\ta Leases.example\r\n") }),
		"stateDir is /var/tmp/a":          script(func(c *config.Config) { c.Root, c.StateDir = "/", "/var/tmp/a" }),
		"hooks.provision is /usr/bin/":    script(func(c *config.Config) { c.Root, c.StateDir, c.Hooks.Provision = "/", "/var/lib/a", "/usr/bin/a" }),
	} {
		r.Journal = nil
		if err := Check(r); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("got %v, want %q and no secret", err, want)
		}
	}
}
