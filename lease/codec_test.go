package lease

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestUnknownFieldsAreSkipped(t *testing.T) {
	got, err := decode[Report](reportSlot, []byte(`{"version":1,"record":{"nonce":"n","journal":"j","state":"cleaningFailed",
		"binding":"b","deprovisioned":"a","stopped":true,"request":{"id":"r","outcome":"failed"},"aLaterField":1}}`))
	want := &Report{Nonce: "n", Journal: "j", State: CleaningFailed, Binding: "b", Deprovisioned: "a", Stopped: true, Request: &RequestResult{ID: "r", Outcome: Failed}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("error %v, difference %s", err, diff)
	}
}

func TestNoNameReachesAnotherHostsKeys(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	pieces := []string{"a", "b", "/", "%", "%2F", "..", " ", "report", "inbox/", "é"}
	name := func() (s string) {
		for range 1 + random.IntN(4) {
			s += pieces[random.IntN(len(pieces))]
		}
		return s
	}
	for range 2000 {
		a, b := name(), name()
		if host, s, ok := parseKey(key(a, orderSlot)); !ok || host != a || s != orderSlot {
			t.Fatalf("the key of %q parses as %q, %q", a, host, s)
		}
		if a != b && (strings.HasPrefix(key(b, reportSlot), key(a, "")) || leaseID(a) == leaseID(b)) {
			t.Fatalf("%q shares keys or a lease with %q", b, a)
		}
	}
}

func TestSealedDataOpensForItsKeyAndBindingOnly(t *testing.T) {
	mine, _ := newNonceKey()
	other, _ := newNonceKey()
	sealed, err := seal(mine.nonce, ProvisionOrder{Tenancy: Tenancy{Binding: "b"}, Bootstrap: []byte("secret")})
	if err != nil {
		t.Fatal(err)
	}
	if o, err := mine.open(sealed); err != nil || string(o.(ProvisionOrder).Bootstrap) != "secret" {
		t.Errorf("got %+v, %v", o, err)
	}
	if _, err := other.open(sealed); err == nil {
		t.Error("another key opened it")
	}
	sealed.Order = ProvisionOrder{Tenancy: Tenancy{Binding: "another"}}
	if _, err := mine.open(sealed); err == nil {
		t.Error("it opened for another binding")
	}
}

func TestTheImageIsSealed(t *testing.T) {
	key, _ := newNonceKey()
	image := Image{URL: "https://user:hunter2@images.example/a", Checksum: "sha256:0"}
	sealed, err := seal(key.nonce, ProvisionOrder{Tenancy: Tenancy{Binding: "b"}, Bootstrap: []byte("#!"), Image: image})
	if err != nil {
		t.Fatal(err)
	}
	stored, err := encode(orderSlot, sealed)
	if err != nil || strings.Contains(stored, "hunter2") {
		t.Fatalf("stored %s, %v", stored, err)
	}
	read, err := decode[sealedOrder](orderSlot, []byte(stored))
	if err != nil {
		t.Fatal(err)
	}
	if o, err := key.open(*read); err != nil || o.(ProvisionOrder).Image != image {
		t.Errorf("got %+v, %v", o, err)
	}
}

// The lists are copied into the Host, where each entry weighs far more.
func TestAReportCannotSwellItsHost(t *testing.T) {
	swollen := `{"version":1,"record":{"nonce":"n","journal":"j","state":"idle","inventory":{"disks":[{}` + strings.Repeat(",{}", 20000) + `]}}}`
	if _, err := decode[Report](reportSlot, []byte(swollen)); err == nil {
		t.Error("20,000 disks were accepted")
	}
}
