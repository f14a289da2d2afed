package origin

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/hostlease/hostlease/agent/internal/config"
)

func TestOnlyAnotherServerIsRefused(t *testing.T) {
	const (
		one, oneSwapped = "00112233-4455-6677-8899-aabbccddeeff", "33221100-5544-7766-8899-AABBCCDDEEFF"
		two             = "00112233-4455-6677-8899-000000000002"
		placeholder     = "00000000-0000-0000-0000-000000000000"
	)
	type firmware struct{ uuid, serial string }
	for name, tc := range map[string]struct {
		starts      []firmware
		lastRefused bool
	}{
		"the same server":                     {[]firmware{{one, "A"}, {one, "A"}}, false},
		"firmware that turns its UUID around": {[]firmware{{one, ""}, {oneSwapped, ""}}, false},
		"firmware that names nothing":         {[]firmware{{placeholder, "None"}, {"", "Default string"}}, false},
		"another UUID":                        {[]firmware{{one, "A"}, {two, "A"}}, true},
		"another serial number":               {[]firmware{{placeholder, "A"}, {placeholder, "B"}}, true},
		"one UUID on two servers":             {[]firmware{{one, "A"}, {one, "B"}}, true},
		"a serial number that was lost":       {[]firmware{{one, "A"}, {one, "Default string"}}, false},
		"the first name counts":               {[]firmware{{}, {one, ""}, {}, {two, ""}}, true},
	} {
		c := &config.Config{Root: t.TempDir(), StateDir: t.TempDir(), Etcd: config.Etcd{Endpoints: []string{"https://gate:2379"}}}
		dmi := filepath.Join(c.Root, "sys/class/dmi/id")
		if err := os.MkdirAll(dmi, 0o755); err != nil {
			t.Fatal(err)
		}
		for i, server := range tc.starts {
			for file, text := range map[string]string{"product_uuid": server.uuid, "product_serial": server.serial} {
				if err := os.WriteFile(filepath.Join(dmi, file), []byte(text+"\n"), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			want := tc.lastRefused && i == len(tc.starts)-1
			if err := errors.Join(Check(c), Note(c)); (err != nil) != want {
				t.Errorf("%s: start %d gives %v, want a refusal: %t", name, i, err, want)
			}
		}
	}
}
