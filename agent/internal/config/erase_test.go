package config

import "testing"

func TestCleanErase(t *testing.T) {
	for value, valid := range map[Erase]bool{"": true, MetadataErase: true, SecureErase: true, "Secure": false, FullErase: false} {
		if err := (Clean{Erase: value}).checkErase(); (err == nil) != valid {
			t.Errorf("%q gives %v", value, err)
		}
	}
}
