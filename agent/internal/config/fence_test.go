package config

import "testing"

func TestAnyPasswordFileCounts(t *testing.T) {
	entry := func(host string) []Fenced {
		return []Fenced{{Host: host, Address: "ipmi://192.0.2.1", Username: "u", PasswordFile: "p"}}
	}
	for name, tc := range map[string]struct {
		config Config
		want   bool
	}{
		"nothing":               {Config{}, false},
		"an empty list":         {Config{Fence: []Fenced{}}, false},
		"another host's":        {Config{Name: "own", Fence: entry("other")}, true},
		"only its own entry":    {Config{Name: "own", Fence: entry("own")}, true},
		"its own, even if idle": {Config{BMC: BMC{Address: InBand, PasswordFile: "p"}}, true},
	} {
		if err := tc.config.checkFence(); err != nil || tc.config.HoldsBMCPasswords() != tc.want {
			t.Errorf("%s: got %t, %v", name, !tc.want, err)
		}
	}
}
