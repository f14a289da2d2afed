package firstboot

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	latest "github.com/coreos/ignition/v2/config/v3_5"
	"github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/coreos/ignition/v2/config/validate"

	"github.com/hostlease/hostlease/agent/internal/imaging/netconfig"
	"github.com/hostlease/hostlease/lease"
)

func fetch(r types.Resource) []byte {
	data := must(base64.StdEncoding.DecodeString(strings.TrimPrefix(*r.Source, "data:;base64,")))
	if r.Compression != nil {
		return must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(data)))))
	}
	return data
}

func parse(t *testing.T, text []byte) types.Config {
	t.Helper()
	parsed, report, err := latest.ParseCompatibleVersion(text)
	if err != nil || len(report.Entries) > 0 {
		t.Fatalf("Ignition says %v: %s", err, report)
	}
	return parsed
}

func TestIgnitionAcceptsTheMergedConfig(t *testing.T) {
	for minor := range 6 {
		version := fmt.Sprintf("3.%d.0", minor)
		r := request(t, lease.Ignition, `{"ignition": {"version": "`+version+`",
"config": {"merge": [{"source": "https://api-int.example:22623/config/worker"}]},
"security": {"tls": {"certificateAuthorities": [{"source": "data:,ca"}]}}},
"storage": {"files": [{"path": "/etc/theirs"}]}, "systemd": {"units": [{"name": "theirs.service", "enabled": true}]}}`)
		files := must(agentFiles(r, users{}))
		// Large enough to be packed, and quicker to validate than a program.
		files[slices.IndexFunc(files, func(f installed) bool { return f.path == programPath })].data = make([]byte, 2<<20)
		data := must(forIgnition(r, files, netconfig.Network{}))
		if !bytes.Contains(data.Ignition, []byte(`"version":"`+version+`"`)) || !bytes.Equal(onDrive(data, driveFolder+"user_data"), data.Ignition) {
			t.Errorf("%s: the config has another version, or is not on the drive", version)
		}
		ours := parse(t, data.Ignition)
		user := fetch(ours.Ignition.Config.Merge[0])
		if !bytes.Equal(user, r.UserData) {
			t.Fatalf("the user's config became %s", user)
		}
		merged := latest.Merge(ours, parse(t, user))
		if report := validate.ValidateWithContext(merged, nil); len(report.Entries) > 0 {
			t.Errorf("%s: Ignition says %s", version, report)
		}
		if len(merged.Systemd.Units) != 2 || len(merged.Ignition.Security.TLS.CertificateAuthorities) != 1 {
			t.Errorf("%s: a unit or the CA is lost: %+v", version, merged.Systemd)
		}
		for _, want := range files {
			if want.path != unitPath && !slices.ContainsFunc(merged.Storage.Files, func(f types.File) bool {
				return f.Path == want.path && *f.Mode == int(want.mode) && bytes.Equal(fetch(f.Contents), want.data)
			}) {
				t.Errorf("%s: %s is lost or changed", version, want.path)
			}
		}
	}
}

// Ignition drops all else in a config that has "replace".
func TestUsersReplaceKeepsTheAgent(t *testing.T) {
	r := request(t, lease.Ignition, `{"ignition": {"version": "3.3.0", "config": {"replace": {"source": "https://a.example/b"}}}}`)
	ours := parse(t, must(forIgnition(r, []installed{{programPath, 0o755, nil}}, netconfig.Network{})).Ignition)
	if ours.Ignition.Config.Replace.Source != nil || len(ours.Storage.Files) != 1 || !bytes.Equal(fetch(ours.Ignition.Config.Merge[0]), r.UserData) {
		t.Errorf("the config is %+v", ours)
	}
}

func TestWhichConfigsNeedTheNetwork(t *testing.T) {
	for config, want := range map[string]bool{
		`, "config": {"merge": [{"source" : "https://a.example/b"}]}}}`:                        true,
		`}, "storage": {"files": [{"path": "/a", "contents": {"source": "tftp://a/b"}}]}}`:     true,
		`}, "storage": {"files": [{"path": "/a", "contents": {"source": "data:,https://"}}]}}`: false,
	} {
		if got := fetches([]byte(`{"ignition": {"version": "3.3.0"` + config)); got != want {
			t.Errorf("%s: got %t", config, got)
		}
	}
}
