package config

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func TestEncodedConfigLoadsTheSameElsewhere(t *testing.T) {
	through := func(data []byte) *Config {
		file := filepath.Join(t.TempDir(), "agent.yaml")
		if err := os.WriteFile(file, data, 0o600); err != nil {
			t.Fatal(err)
		}
		c, err := Load(file)
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
	want := through([]byte(`{name: "1e3", stateDir: state, leaseTTL: 90s, listenAddress: "", hooks: {provision: hook},
etcd: {endpoints: ["https://a:1"], certFile: c, keyFile: k}, bmc: {address: "ipmi://b", username: "no", passwordFile: p},
clean: {keepPaths: [/var/lib/kubelet/a], reboot: true}, image: {disk: /dev/disk/by-id/a}}`))
	data, err := want.Encode()
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, through(data), cmpopts.IgnoreUnexported(Config{}), cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
}
