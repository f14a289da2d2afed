package decide

import (
	"strings"
	"testing"

	"github.com/hostlease/hostlease/lease"
)

func TestAFailureQuotesNoJoinSecret(t *testing.T) {
	hex := strings.Repeat("5e", 32)
	for output, secret := range map[string]string{
		"kubeadm join api:6443 --token abcdef.0123456789abcdef \\":               "0123456789abcdef",
		"--control-plane --certificate-key " + hex:                               hex,
		"[upload-certs] Using certificate key:\n" + hex:                          hex,
		"token: K10" + hex + "::server:hunter2":                                  "hunter2",
		"-----BEGIN EC PRIVATE KEY-----\nMHcCAQEE\n-----END EC PRIVATE KEY-----": "MHcCAQEE",
		"EowIBAAK\nCAQEA7bq==\n-----END RSA PRIVATE KEY-----":                    "EowIBAAK",
	} {
		step := next(given(unstarted, func(f *Facts) {
			f.Agent.Report = &lease.Report{Journal: "j", State: lease.ProvisioningFailed, Binding: "b", Message: "its output ends:\n" + output + "\nno route to host"}
		}))
		if got := step.Failure.Message; strings.Contains(got, secret) || !strings.Contains(got, "no route to host") {
			t.Errorf("%q is shown as %q", output, got)
		}
	}
}
