package pki

import (
	"crypto/tls"
	"crypto/x509"
	"testing"
	"time"
)

func TestRenewalKeepsTheKeyAndHeedsRevocation(t *testing.T) {
	ca, err := New("")
	if err != nil {
		t.Fatal(err)
	}
	id := Identity{Host: "worker-0.example", Enrolment: "1"}
	issue := func(lifetime time.Duration) *x509.Certificate {
		pair, _ := ca.IssueHost(id, lifetime)
		parsed, err := tls.X509KeyPair(pair.Certificate, pair.Key)
		if err != nil {
			t.Fatal(err)
		}
		return parsed.Leaf
	}
	old := issue(time.Hour)
	der, err := ca.Renew(old.Raw, id)
	if err != nil {
		t.Fatal(err)
	}
	renewed, _ := x509.ParseCertificate(der)
	if ca.Verify(renewed, id) != nil || string(renewed.RawSubjectPublicKeyInfo) != string(old.RawSubjectPublicKeyInfo) || renewed.NotAfter.Sub(renewed.NotBefore) != time.Hour {
		t.Errorf("the successor differs: %+v", renewed)
	}
	if _, err := renewed.Verify(x509.VerifyOptions{Roots: ca.Pool()}); err == nil {
		t.Error("a host's certificate would pass as the gate's")
	}
	if _, err := ca.Renew(old.Raw, Identity{Host: id.Host, Enrolment: "2"}); err == nil {
		t.Error("a revoked certificate was renewed")
	}
	if _, err := ca.Renew(issue(time.Nanosecond).Raw, id); err == nil {
		t.Error("an expired certificate was renewed")
	}
}

// This is the check that any agent makes of the gate, by its own clock.
func TestGatePassesOnAClockThatIsADayOff(t *testing.T) {
	ca, err := New("")
	if err != nil {
		t.Fatal(err)
	}
	gate, _ := ca.IssueGate([]string{"gate"})
	for _, skew := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		if _, err := gate.Leaf.Verify(x509.VerifyOptions{Roots: ca.Pool(), DNSName: "gate", CurrentTime: time.Now().Add(skew)}); err != nil {
			t.Errorf("on a clock that is off by %s: %v", skew, err)
		}
	}
}
