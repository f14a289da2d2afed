package lease

import (
	"bytes"
	"testing"
)

func TestAnInstallsImageOpensOnlyForItsInstallation(t *testing.T) {
	secret, other := ImageSecret(bytes.Repeat([]byte{1}, 32)), ImageSecret(bytes.Repeat([]byte{2}, 32))
	want := Image{URL: "https://u:hunter2@images.example/os?sig=hunter2", Checksum: "https://images.example/sums?sig=hunter2"}
	sealed, err := SealImage(secret.Key(), "a", want)
	if err != nil || bytes.Contains(sealed, []byte("hunter2")) {
		t.Fatalf("sealed %q, %v", sealed, err)
	}
	if got, err := secret.Open("a", sealed); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := secret.Open("b", sealed); err == nil {
		t.Error("it opens for another installation")
	}
	if _, err := other.Open("a", sealed); err == nil {
		t.Error("it opens with another secret")
	}
	if _, err := SealImage("", "a", want); err == nil {
		t.Error("it is sealed to no key")
	}
}
