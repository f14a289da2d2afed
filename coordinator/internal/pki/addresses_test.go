package pki

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The released Secret has its address in an annotation alone, and the first apply of a new manifest resets GATE_URL.
func TestReleasedSecretKeepsItsAddress(t *testing.T) {
	const url = "https://leases.example:2379"
	ca, err := New("")
	if err != nil {
		t.Fatal(err)
	}
	released := parseSecret(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{urlsAnnotation: url, namesAnnotation: "leases.example earlier.example"}},
		Data:       map[string][]byte{corev1.TLSCertKey: ca.PEM, corev1.TLSPrivateKeyKey: ca.keyPEM, recordKey: []byte(`{"version":1}`)},
	})
	k := &Keeper{gate: Gate{Discovers: true}, secrets: secrets{byName: map[string]*stored{SecretName: released}}}
	if err := k.serve(k.complete(released.contents, nil), nil); err != nil {
		t.Fatal(err)
	}
	if got := k.Trust(); !slices.Equal(got.GateURLs, []string{url}) || !slices.Equal(got.Gate.Leaf.DNSNames, []string{"earlier.example", "leases.example"}) {
		t.Errorf("agents are told %v, and the certificate names %v", got.GateURLs, got.Gate.Leaf.DNSNames)
	}
}
